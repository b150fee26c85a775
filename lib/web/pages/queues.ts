import {
  ProcessSet,
  Queue,
  type Process,
  type QueuedJob,
  type QueueSummary,
  type WaitingKey,
} from "../../api/index.js";
import { clip, formatCount, formatSpan, plural } from "../../base/humanize.js";
import { track } from "../ui/charts.js";
import { button, changeForm, filterBox } from "../ui/forms.js";
import { code, DASH, html, muted, type Content, type Html } from "../ui/html.js";
import { jobBrowser } from "../ui/job-browser.js";
import { JOB, queueLink } from "../ui/jobs.js";
import { badge, card, empty, figure, live, when } from "../ui/parts.js";
import { PAGE_SIZE, pager, pagingOf, table, twoLines } from "../ui/table.js";
import type { Page, Visit } from "../visit.js";

/** So that a handful of jobs does not look like a full queue. */
const SMALLEST_SCALE = 100;

export const queues: Page = async (visit) => {
  const { stats } = visit;
  const text = visit.query.typed("q")?.toLowerCase() ?? "";
  const matches = stats.queues.filter(({ name }) => name.toLowerCase().includes(text));
  const paging = pagingOf(visit.query.number("page", 1), matches.length);
  const shown = matches.slice(paging.offset, paging.offset + PAGE_SIZE);
  const rows = queueTable(shown, await new ProcessSet(visit.source).all(), visit);
  return {
    title: "Queues",
    section: "queues",
    lead: `${plural(stats.enqueued, "job")} in ${plural(stats.queues.length, "queue")}`,
    tools: (text !== "" || stats.queues.length > PAGE_SIZE) && filterBox(visit, "Filter by name"),
    isLive: true,
    body: live("queues", card(undefined, [rows, pager(paging, (page) => visit.here({ page }))])),
  };
};

export const queue: Page = async (visit) => {
  const place = new Queue(visit.query.required("name"), visit.source);
  const [summary, processes] = await Promise.all([place.summary(), new ProcessSet(visit.source).all()]);
  const jobs = await jobBrowser<QueuedJob>(visit, {
    place,
    columns: [
      JOB,
      { title: "Jid", cell: ({ jid }) => (jid === undefined ? DASH : code(jid, 32)) },
      { title: "Enqueued", kind: "number", cell: ({ enqueuedAt }) => when(enqueuedAt) },
    ],
    buttons: button("delete", "Delete", "danger"),
    orders: ["Newest", "Next to run"],
    whenEmpty: empty("queues", "This queue is empty", "A job shows here from its push until a worker takes it."),
  });
  const wait = summary.size > 0 ? `, and the oldest has waited ${formatSpan(summary.latency * 1000)}` : "";
  return {
    title: place.name,
    section: "queues",
    lead: html`${plural(summary.size, "job")}${wait} ${warning(summary, processes)}`,
    tools: queueButtons(visit, summary),
    body: html`${summary.waiting > 0 && limitsCard(summary, await place.waitingKeys(10))} ${jobs}`,
  };
};

function limitsCard({ waiting }: QueueSummary, keys: readonly WaitingKey[]): Html {
  const rows = table<WaitingKey>(
    [
      { title: "Limit", kind: "main", cell: ({ limit, key }) => twoLines(clip(limit), key !== undefined && code(key)) },
      { title: "Held", kind: "number", cell: (row) => figure(row.waiting) },
      { title: "Running", kind: "number", cell: ({ running }) => figure(running) },
      { title: "Next start", kind: "number", cell: ({ nextAt }) => (nextAt ? when(nextAt) : muted("when one ends")) },
    ],
    keys,
  );
  return card(`${plural(waiting, "job")} held by limits`, rows, muted("The next in turn"));
}

/** With a visit, each row has its buttons. */
export function queueTable(summaries: readonly QueueSummary[], processes: readonly Process[], visit?: Visit): Html {
  if (summaries.length === 0)
    return empty(
      "queues",
      "No queues",
      html`A queue appears with its first job. Try ${code("ts-sidekiq push MyJob")}.`,
    );
  const largest = Math.max(SMALLEST_SCALE, ...summaries.map(({ size }) => size));
  return table<QueueSummary>(
    [
      {
        title: "Queue",
        kind: "main",
        cell: (row) => twoLines(html`${queueLink(row.name)} ${warning(row, processes)} ${held(row)}`, false),
      },
      { title: "Served by", cell: ({ name }) => servers(name, processes) },
      {
        title: "Backlog",
        kind: "main",
        cell: ({ size }) => size > 0 && track(0, largest, [{ from: 0, to: size, tone: "active" }]),
      },
      { title: "Size", kind: "number", cell: ({ size }) => figure(size) },
      { title: "Latency", kind: "number", cell: ({ size, latency }) => (size > 0 ? formatSpan(latency * 1000) : DASH) },
      visit?.canChange === true && { title: "Actions", kind: "buttons", cell: (row) => queueButtons(visit, row) },
    ],
    summaries,
  );
}

function held({ waiting }: QueueSummary): Content {
  return waiting > 0 && badge("waiting", `${formatCount(waiting)} held by limits`);
}

function servers(name: string, processes: readonly Process[]): Content {
  const counts = ["node", "ruby"].flatMap((runtime) => {
    const count = processes.filter((process) => process.runtime === runtime && process.serves(name)).length;
    return count > 0 ? html`${badge(runtime, `${count} ${runtime}`)} ` : [];
  });
  return counts.length > 0 ? counts : DASH;
}

function warning({ name, size, waiting, paused }: QueueSummary, processes: readonly Process[]): Content {
  const servedBy = processes.filter((process) => process.serves(name));
  if (!paused) return size + waiting > 0 && servedBy.length === 0 && badge("no workers");
  return badge("paused", servedBy.some(({ runtime }) => runtime === "ruby") ? "paused for Node" : "paused");
}

function queueButtons(visit: Visit, { name, paused }: QueueSummary): Html | false {
  const toggle = paused ? button("unpause", "Resume") : button("pause", "Pause");
  return changeForm(visit, { queue: name }, [toggle, button("clear", "Clear", "danger")]);
}
