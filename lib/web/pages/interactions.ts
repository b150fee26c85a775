import { INTERACTION_STATES, Interactions, type Durations, type StoredInteraction } from "../../api/index.js";
import { clip, formatCount } from "../../base/humanize.js";
import { filterChips } from "../ui/forms.js";
import { code, DASH, href, html, link, type Content, type Html } from "../ui/html.js";
import { badge, card, empty, figure, live, span, tabs, when } from "../ui/parts.js";
import { cursorPager, PAGE_SIZE, pager, pagingOf, table, twoLines, type Column } from "../ui/table.js";
import type { Page, Visit } from "../visit.js";

const NONE = empty(
  "interactions",
  "No interactions",
  html`Wrap a request or a command in ${code("interaction(name, fn)")} to see how long it took, and every job beneath
  it.`,
);

export const interactions: Page = async (visit) => {
  const showsDurations = visit.query.text("view") === "durations";
  return {
    title: "Interactions",
    section: "interactions",
    lead: "What someone asked for, and the jobs that came of it",
    tools: tabs([
      ["Recent", "interactions", !showsDurations],
      ["Durations", href("interactions", { view: "durations" }), showsDurations],
    ]),
    isLive: !showsDurations,
    body: await (showsDurations ? durations(visit) : recent(visit)),
  };
};

async function recent(visit: Visit): Promise<Html> {
  const { query } = visit;
  const state = query.choice("state", INTERACTION_STATES);
  const taskState = query.choice("tasks", ["dead"]);
  const { items, next } = await new Interactions(visit.source).list({
    name: query.text("name"),
    user: query.text("user"),
    state,
    taskState,
    cursor: query.text("cursor"),
    limit: PAGE_SIZE,
  });
  const only = (changes = {}): string =>
    visit.here({ state: undefined, tasks: undefined, cursor: undefined, ...changes });
  const choices = tabs([
    ["All", only(), !state && !taskState],
    ["Running", only({ state: "running" }), state === "running"],
    ["Failed", only({ state: "failed" }), state === "failed"],
    ["With dead tasks", only({ tasks: "dead" }), taskState === "dead"],
  ]);
  const rows = items.length > 0 ? interactionTable(items) : NONE;
  return live(
    "interactions",
    card(undefined, [rows, cursorPager(visit, next)], [choices, filterChips(visit, ["name", "user"])]),
  );
}

export function interactionTable(items: readonly StoredInteraction[]): Html {
  return table<StoredInteraction>(
    [
      {
        title: "Interaction",
        kind: "main",
        cell: ({ key, name, id }) => twoLines(link(href("interaction", { key }), clip(name)), code(id)),
      },
      { title: "User", cell: ({ user }) => (user ? link(href("interactions", { user }), clip(user, 40)) : DASH) },
      { title: "State", cell: ({ state }) => badge(state) },
      { title: "Tasks", cell: taskSummary },
      { title: "Took", kind: "number", cell: ({ durationMs }) => span(durationMs) },
      { title: "Started", kind: "number", cell: ({ startedAt }) => when(startedAt) },
    ],
    items,
  );
}

function taskSummary({ tasks }: StoredInteraction): Content {
  if (tasks.total === 0) return DASH;
  const trouble = (["retrying", "dead"] as const).map(
    (state) => tasks[state] > 0 && html` ${badge(state, `${formatCount(tasks[state])} ${state}`)}`,
  );
  return [`${formatCount(tasks.done)} of ${formatCount(tasks.total)} done`, trouble];
}

async function durations(visit: Visit): Promise<Html> {
  const all = await new Interactions(visit.source).durations();
  const paging = pagingOf(visit.query.number("page", 1), all.length);
  const time = (title: string, field: keyof Durations & `${string}Ms`): Column<Durations> => ({
    title,
    kind: "number",
    cell: (row) => span(row[field]),
  });
  const rows = table<Durations>(
    [
      {
        title: "Name",
        kind: "main",
        cell: ({ name }) => twoLines(link(href("interactions", { name }), clip(name)), false),
      },
      { title: "Count", kind: "number", cell: ({ count }) => figure(count) },
      { title: "Failed", kind: "number", cell: ({ failed }) => figure(failed) },
      time("Median", "p50Ms"),
      time("95th", "p95Ms"),
      time("99th", "p99Ms"),
      time("Longest", "maxMs"),
      time("Total", "totalMs"),
    ],
    all.slice(paging.offset, paging.offset + PAGE_SIZE),
  );
  return card(undefined, all.length > 0 ? [rows, pager(paging, (page) => visit.here({ page }))] : NONE);
}
