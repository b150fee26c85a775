/** Changes to the jobs that a form names: those ticked, or with "all", every one that matches its filter. */

import type { Conditions, JobSet, SortedEntry, Source } from "../../api/index.js";
import { isDuration, toMilliseconds } from "../../base/duration.js";
import { plural } from "../../base/humanize.js";
import { filterIn, placeIn, setIn, type Entry } from "../places.js";
import { Refusal, type Input } from "../visit.js";
import { countChanged, type Change } from "./change.js";

const MOST_SELECTED = 100;

interface Move {
  readonly verb: string;
  /** What a question says will follow. */
  readonly detail: string;
  readonly isDestructive: boolean;
  one(entry: SortedEntry): Promise<boolean>;
  all(set: JobSet, filter: Conditions | undefined): Promise<number>;
  did(jobs: string): string;
}

const MOVES: Record<string, Move> = {
  retry: {
    verb: "Retry",
    detail: "They go to their queues now. This uses up none of their own retries.",
    isDestructive: false,
    one: (entry) => entry.retry(),
    all: (set, filter) => set.retryAll(filter),
    did: (jobs) => `Queued ${jobs} for another try.`,
  },
  enqueue: {
    verb: "Enqueue",
    detail: "They go to their queues now, ahead of their time.",
    isDestructive: false,
    one: (entry) => entry.addToQueue(),
    all: (set, filter) => set.addAllToQueue(filter),
    did: (jobs) => `Queued ${jobs}.`,
  },
  kill: {
    verb: "Kill",
    detail: "A killed job goes to the dead set and runs no more. Workers trim that set to its limit, oldest first.",
    isDestructive: true,
    one: (entry) => entry.kill(),
    all: (set, filter) => set.killAll(filter),
    did: (jobs) => `Moved ${jobs} to the dead set.`,
  },
  delete: {
    verb: "Delete",
    detail: "A deleted job never runs, and cannot be brought back.",
    isDestructive: true,
    one: (entry) => entry.delete(),
    all: (set, filter) => (filter ? set.deleteAll(filter) : set.clear()),
    did: (jobs) => `Deleted ${jobs}.`,
  },
};

function selectedIds(form: Input): string[] {
  const ids = form.fields.getAll("id");
  if (ids.length === 0 || ids.length > MOST_SELECTED) throw new Refusal(400, `Select from 1 to ${MOST_SELECTED} jobs.`);
  return ids;
}

function changeSelected<T extends Entry>(
  form: Input,
  place: { get(id: string): Promise<T | undefined> },
  change: (entry: T) => Promise<boolean>,
): Promise<number> {
  return countChanged(selectedIds(form), async (id) => {
    const entry = await place.get(id);
    return entry && change(entry);
  });
}

function ofSelected(move: Move): Change {
  const { verb, detail } = move;
  return {
    ask: (form) =>
      move.isDestructive ? { title: `${verb} ${plural(selectedIds(form).length, "job")}?`, detail, verb } : undefined,
    run: (form, source) => changeSelected(form, setIn(form, source), (entry) => move.one(entry)),
    did: (count) => move.did(plural(count, "job")),
  };
}

function ofAll(move: Move): Change {
  const { verb, detail } = move;
  return {
    ask: async (form, source) => ({ title: `${verb} ${await describeMatches(form, source)}?`, detail, verb }),
    run: (form, source) => move.all(setIn(form, source), filterIn(form)),
    did: (count) => move.did(plural(count, "job")),
  };
}

async function describeMatches(form: Input, source: Source): Promise<string> {
  const set = setIn(form, source);
  const filter = filterIn(form);
  if (!filter) return `everything in this set (${plural(await set.size(), "job")})`;
  const { entries, next } = await set.search(filter, { limit: 10_000 });
  return `every match (${next === undefined ? "" : "at least "}${plural(entries.length, "job")})`;
}

const reschedule: Change = {
  run(form, source) {
    const delay = form.typed("in");
    const set = setIn(form, source);
    if (set.name === "dead") throw new Refusal(400, "A dead job has no due time. Retry it instead.");
    const at = new Date(Date.now() + (isDuration(delay) ? toMilliseconds(delay) : NaN));
    if (Number.isNaN(at.getTime())) throw new Refusal(400, "Give a delay such as 30s, 5m, 2h or 7d.");
    return changeSelected(form, set, (entry) => entry.reschedule(at));
  },
  did: (count) => `Rescheduled ${plural(count, "job")}.`,
};

export const jobChanges: Record<string, Change> = {
  ...Object.fromEntries(Object.entries(MOVES).map(([name, move]) => [name, ofSelected(move)])),
  ...Object.fromEntries(Object.entries(MOVES).map(([name, move]) => [`${name}-all`, ofAll(move)])),
  // The one move that a queued job can make too.
  delete: {
    ...ofSelected(MOVES.delete!),
    run: (form, source) => changeSelected<Entry>(form, placeIn(form, source), (entry) => entry.delete()),
  },
  reschedule,
};
