/** How a queue or a set, a filter on it and a job in it are spelled in an address or a form. */

import {
  DeadSet,
  Queue,
  RetrySet,
  ScheduledSet,
  type Conditions,
  type JobSet,
  type QueuedJob,
  type SortedEntry,
  type Source,
} from "../api/index.js";
import { href, type Query } from "./ui/html.js";
import { Refusal, type Input } from "./visit.js";

export type Place = Queue | JobSet;
export type Entry = QueuedJob | SortedEntry;

export const SETS = {
  schedule: { page: "scheduled", title: "Scheduled", state: "scheduled", Set: ScheduledSet },
  retry: { page: "retries", title: "Retries", state: "retrying", Set: RetrySet },
  dead: { page: "dead", title: "Dead", state: "dead", Set: DeadSet },
} as const;

export function setIn(input: Input, source: Source): JobSet {
  const name = input.choice("set", ["schedule", "retry", "dead"]);
  if (name === undefined) throw new Refusal(400, '"set" must be schedule, retry or dead.');
  return new SETS[name].Set(source);
}

export function placeIn(input: Input, source: Source): Place {
  const queue = input.text("queue");
  return queue === undefined ? setIn(input, source) : new Queue(queue, source);
}

export function placeFields(place: Place): Query {
  return place instanceof Queue ? { queue: place.name } : { set: place.name };
}

export function placeTitle(place: Place): string {
  return place instanceof Queue ? `Queue ${place.name}` : SETS[place.name].title;
}

export function placeHref(place: Place, query: Query = {}): string {
  return place instanceof Queue ? href("queue", { name: place.name, ...query }) : href(SETS[place.name].page, query);
}

/** With its jid, so that the job can be found again after it has moved on. */
export function entryFields(entry: Entry): Query {
  return { ...placeFields(entry.parent), id: entry.id, jid: entry.jid };
}

export function filterIn(input: Input): Conditions | undefined {
  const conditions = { text: input.typed("q"), class: input.text("class"), error: input.text("error") };
  const given = Object.entries(conditions).filter(([, value]) => value !== undefined);
  return given.length > 0 ? Object.fromEntries(given) : undefined;
}

export function filterFields(filter: Conditions | undefined): Query {
  return { q: filter?.text, class: filter?.class, error: filter?.error };
}
