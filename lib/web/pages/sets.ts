import type { SetName, SortedEntry } from "../../api/index.js";
import { plural } from "../../base/humanize.js";
import { filterFields, filterIn, SETS } from "../places.js";
import { button, changeForm } from "../ui/forms.js";
import { code, DASH, html, type Content, type Html } from "../ui/html.js";
import { jobBrowser } from "../ui/job-browser.js";
import { ERROR, JOB, QUEUE } from "../ui/jobs.js";
import { empty, when } from "../ui/parts.js";
import type { Column } from "../ui/table.js";
import type { Page } from "../visit.js";

const MOVES: Record<SetName, readonly (readonly [change: string, label: string])[]> = {
  schedule: [
    ["enqueue", "Enqueue"],
    ["delete", "Delete"],
  ],
  retry: [
    ["retry", "Retry"],
    ["kill", "Kill"],
    ["delete", "Delete"],
  ],
  dead: [
    ["retry", "Retry"],
    ["delete", "Delete"],
  ],
};

/** What can be done with a set's jobs: with some of them, or with `all`, which then ends each label. */
export function moveButtons(name: SetName, all?: string): Html[] {
  return MOVES[name].map(([change, label]) =>
    button(all ? `${change}-all` : change, all ? `${label} ${all}` : label, change === "delete" ? "danger" : undefined),
  );
}

interface SetPage {
  readonly purpose: string;
  readonly columns: readonly Column<SortedEntry>[];
  readonly orders: readonly [string, string];
  readonly whenEmpty: readonly [title: string, advice: Content];
}

function setPage(name: SetName, { purpose, columns, orders, whenEmpty }: SetPage): Page {
  const { title, page: section, Set } = SETS[name];
  return async (visit) => {
    const place = new Set(visit.source);
    const filter = filterIn(visit.query);
    const size = await place.size();
    const forAll = moveButtons(name, filter ? "all matches" : "all");
    return {
      title,
      section,
      lead: `${plural(size, "job")} ${purpose}`,
      tools: size > 0 && changeForm(visit, { set: name, ...filterFields(filter) }, forAll),
      body: await jobBrowser<SortedEntry>(visit, {
        place,
        columns,
        orders,
        buttons: moveButtons(name),
        whenEmpty: empty(section, ...whenEmpty),
      }),
    };
  };
}

const time = (title: string): Column<SortedEntry> => ({ title, kind: "number", cell: ({ at }) => when(at) });

const FAILURES: Column<SortedEntry> = {
  title: "Failures",
  kind: "number",
  cell: ({ retryCount }) => (retryCount === undefined ? DASH : retryCount + 1),
};

export const scheduled = setPage("schedule", {
  purpose: "to run later",
  columns: [JOB, QUEUE, time("Due")],
  orders: ["Soonest", "Furthest"],
  whenEmpty: ["Nothing is scheduled", html`A job pushed with ${code("performIn")} or ${code("performAt")} waits here.`],
});

export const retries = setPage("retry", {
  purpose: "that failed and will run again",
  columns: [JOB, ERROR, QUEUE, FAILURES, time("Next try")],
  orders: ["Soonest", "Furthest"],
  whenEmpty: ["Nothing to retry", "A job that fails waits here for its next try."],
});

export const dead = setPage("dead", {
  purpose: "that will not run again unless retried by hand",
  columns: [JOB, ERROR, QUEUE, FAILURES, time("Died")],
  orders: ["Latest", "Oldest"],
  whenEmpty: [
    "No dead jobs",
    "A job that uses up its retries is kept here, so that you can fix the cause and retry it.",
  ],
});
