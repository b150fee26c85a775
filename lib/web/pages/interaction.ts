import { Interactions, TASK_STATES, type StoredInteraction, type Task } from "../../api/index.js";
import { clip, formatCount, plural } from "../../base/humanize.js";
import type { Stretch } from "../ui/charts.js";
import { code, href, html, link, type Content, type Html } from "../ui/html.js";
import { badge, card, empty, facts, live, note, span, tabs, tiles, toneOf, when } from "../ui/parts.js";
import { cursorPager, table, twoLines } from "../ui/table.js";
import { indented, timelineColumn } from "../ui/timeline.js";
import { errorCard, preview } from "../ui/values.js";
import { Refusal, type Page, type Visit } from "../visit.js";

const TASKS_PER_PAGE = 100;

export const interaction: Page = async (visit) => {
  const found = await new Interactions(visit.source).find(visit.query.required("key"));
  if (!found) throw new Refusal(404, "That interaction is no longer kept.");
  const { name, id, state, user, startedAt, durationMs, error, details, tasks } = found;

  const summary = tiles([
    { label: "Took", value: span(durationMs), detail: "without its tasks" },
    {
      label: "Tasks done",
      value: html`${formatCount(tasks.done)} <span class="muted">/ ${formatCount(tasks.total)}</span>`,
    },
    { label: "Retrying", value: tasks.retrying },
    { label: "Dead", value: tasks.dead },
  ]);
  const extras = Object.entries(details).map(([key, value]) => [
    key,
    typeof value === "string" ? clip(value) : preview(value),
  ]);
  const by = user && html`by ${link(href("interactions", { user }), clip(user))}`;
  return {
    title: name,
    section: "interactions",
    lead: html`${badge(state)} ${code(id)} · started ${when(startedAt)} ${by}`,
    isLive: true,
    body: live("interaction", [
      summary,
      error && errorCard(error.name, error.message),
      await taskCard(visit, found),
      extras.length > 0 && card("Details", facts(Object.fromEntries(extras) as Record<string, string>)),
    ]),
  };
};

async function taskCard(visit: Visit, { key, startedAt, tasks: counts }: StoredInteraction): Promise<Html> {
  if (counts.total === 0) return card("Tasks", empty("interactions", "No tasks", "It has enqueued no job."));
  const state = visit.query.choice("state", TASK_STATES);
  const query = { state, cursor: visit.query.text("cursor"), limit: TASKS_PER_PAGE };
  const { items, next } = await new Interactions(visit.source).tasks(key, query);
  const now = Date.now();

  const rows = table<Task>(
    [
      { title: "Task", kind: "main", cell: (task) => indented(state ? 0 : task.depth, taskCell(task)) },
      { title: "State", cell: (task) => badge(task.state) },
      timelineColumn(startedAt, items, (task) => stretchesOf(task, now)),
      { title: "Took", kind: "number", cell: ({ durationMs }) => span(durationMs) },
    ],
    items,
  );
  const present = TASK_STATES.filter((each) => counts[each] > 0 || each === state);
  const choices = [undefined, ...present].map(
    (each) => [each ?? "all", visit.here({ state: each, cursor: undefined }), each === state] as const,
  );
  const omitted =
    counts.omitted > 0 && note(`${plural(counts.omitted, "more task")} came after its limit, and are not recorded.`);
  return card("Tasks", [rows, omitted, cursorPager(visit, next)], tabs(choices));
}

function taskCell({ jid, name, queue, state, attempts, error, retryAt, dueAt }: Task): Html {
  const remarks: Content[] = [
    clip(queue, 60),
    attempts > 1 && plural(attempts, "attempt"),
    state === "retrying" && html`again ${when(retryAt)}`,
    state === "scheduled" && html`due ${when(dueAt)}`,
    state !== "done" && error && html`<span class="error">${clip(`${error.name}: ${error.message}`)}</span>`,
  ];
  const second = remarks.filter(Boolean).map((remark, index) => [index > 0 && " · ", remark]);
  return twoLines(link(href("job", { jid }), clip(name)), second);
}

/** The wait for its first run, the time until its latest, and that one. */
function stretchesOf({ state, enqueuedAt, startedAt, finishedAt, durationMs }: Task, now: number): Stretch[] {
  const pushed = enqueuedAt.getTime();
  if (!startedAt) return [{ from: pushed, to: state === "dropped" ? pushed : now, tone: "neutral", isWait: true }];
  const to = state === "running" || !finishedAt ? now : finishedAt.getTime();
  const from = state === "running" || durationMs === undefined ? (finishedAt ?? startedAt).getTime() : to - durationMs;
  return [
    { from: pushed, to: startedAt.getTime(), tone: "neutral", isWait: true },
    { from: startedAt.getTime(), to: from, tone: toneOf(state), isWait: true },
    { from, to, tone: toneOf(state) },
  ];
}
