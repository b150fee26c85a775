import { ProcessSet, Stats } from "../../api/index.js";
import { formatCount, formatSpan, plural } from "../../base/humanize.js";
import { chart } from "../ui/charts.js";
import { html, link, type Html } from "../ui/html.js";
import { card, live, percent, sideBySide, tabs, tiles } from "../ui/parts.js";
import type { Page, Visit } from "../visit.js";
import { queueTable } from "./queues.js";

const RANGES = { "7d": 7, "30d": 30, "90d": 90, "1y": 365 };
const QUEUES_SHOWN = 8;

export const overview: Page = async (visit) => {
  const { stats, source } = visit;
  const [history, processes] = await Promise.all([historyCard(visit), new ProcessSet(source).all()]);
  const slowest = stats.queues.toSorted((one, other) => other.latency - one.latency).slice(0, QUEUES_SHOWN);
  const queues = slowest.toSorted((one, other) => one.name.localeCompare(other.name));
  const all = link("queues", stats.queues.length > QUEUES_SHOWN ? `All ${formatCount(stats.queues.length)}` : "Manage");
  return {
    title: "Overview",
    section: "overview",
    isLive: true,
    body: html`${live("totals", totals(stats))} ${sideBySide(throughputCard(stats), history)}
    ${live("queues", card("Queues", queueTable(queues, processes), all))}`,
  };
};

function totals(stats: Stats): Html {
  const { processed, failed, workersSize, totalConcurrency, processesSize, queues } = stats;
  const longest = queues.reduce((most, { latency }) => Math.max(most, latency), 0);
  return tiles([
    { label: "Processed", value: processed, detail: `${percent(failed, processed)} failed`, href: "metrics" },
    {
      label: "Busy",
      value: html`${formatCount(workersSize)} <span class="muted">/ ${formatCount(totalConcurrency)}</span>`,
      detail: plural(processesSize, "process", "processes"),
      href: "busy",
    },
    {
      label: "Enqueued",
      value: stats.enqueued,
      detail: stats.enqueued > 0 ? `oldest ${formatSpan(longest * 1000)}` : "nothing waiting",
      href: "queues",
    },
    { label: "Scheduled", value: stats.scheduledSize, detail: "to run later", href: "scheduled" },
    { label: "Retries", value: stats.retrySize, detail: "to run again", href: "retries" },
    { label: "Dead", value: stats.deadSize, detail: "out of retries", href: "dead" },
  ]);
}

function throughputCard({ processed, failed }: Stats): Html {
  const series = [
    { label: "Processed", tone: "active", values: [] },
    { label: "Failed", tone: "bad", values: [] },
  ] as const;
  const counters = html`<data
    id="counters"
    value="${JSON.stringify([Date.now() / 1000, processed, failed])}"
    hidden
  ></data>`;
  return card("Jobs per second", [
    chart({ description: "Jobs per second, live", kind: "live", times: [], series }),
    counters,
  ]);
}

async function historyCard(visit: Visit): Promise<Html> {
  const names = Object.keys(RANGES) as (keyof typeof RANGES)[];
  const range = visit.query.choice("range", names) ?? "30d";
  const days = await Stats.history(RANGES[range], visit.source);
  const drawing = chart({
    description: `Jobs on each of the last ${days.length} days`,
    kind: "days",
    times: days.map(({ date }) => new Date(date)),
    series: [
      { label: "Processed", tone: "active", values: days.map(({ processed }) => processed) },
      { label: "Failed", tone: "bad", values: days.map(({ failed }) => failed) },
    ],
  });
  return card("Jobs per day", drawing, tabs(names.map((name) => [name, visit.here({ range: name }), name === range])));
}
