import { toMilliseconds } from "../base/duration.js";
import { validate } from "../base/validate.js";
import { queueNames, readQueueHeads } from "../redis/admin/queues.js";
import type { Filter } from "./filter.js";
import { searchSchema, type SearchOptions } from "./job-list.js";
import { Queue, type QueuedJob } from "./queue.js";
import { DeadSet, RetrySet, ScheduledSet, type JobSet, type SortedEntry } from "./sets.js";
import { connectionOf, type Source } from "./source.js";

export interface FleetSearch {
  readonly entries: (QueuedJob | SortedEntry)[];
  /** How many jobs were looked at, of the `total` in every queue and set. */
  readonly scanned: number;
  readonly total: number;
  /** The queues and sets that were not searched to the end, and where to go on from in each. */
  readonly unfinished: { readonly list: Queue | JobSet; readonly next: number }[];
}

/** Searches every set and queue. The smallest go first, and each may use an equal share of the time that is left. */
export async function searchEverywhere(
  filter: Filter,
  { client, ...options }: Source & Omit<SearchOptions, "from"> = {},
): Promise<FleetSearch> {
  const { limit, within } = validate(searchSchema, options, "searchEverywhere");
  const deadline = performance.now() + toMilliseconds(within);
  const places = await placesBySize({ client });
  const result = { entries: [], scanned: 0, total: 0, unfinished: [] } as {
    -readonly [K in keyof FleetSearch]: FleetSearch[K];
  };

  for (const [index, { list, size }] of places.entries()) {
    const share = Math.ceil((deadline - performance.now()) / (places.length - index));
    const room = limit - result.entries.length;
    const { entries, scanned, total, next } =
      share > 0 && room > 0
        ? await list.search(filter, { limit: room, within: `${share}ms` })
        : { entries: [], scanned: 0, total: size, next: 0 };
    result.entries = result.entries.concat(entries);
    result.scanned += scanned;
    result.total += total;
    if (next !== undefined) result.unfinished.push({ list, next });
  }
  return result;
}

async function placesBySize(source: Source): Promise<{ list: Queue | JobSet; size: number }[]> {
  const connection = connectionOf(source);
  const sets = [new RetrySet(source), new DeadSet(source), new ScheduledSet(source)];
  const heads = await readQueueHeads(connection, await queueNames(connection));
  const places = [
    ...(await Promise.all(sets.map(async (list) => ({ list, size: await list.size() })))),
    ...heads.map(({ name, size }) => ({ list: new Queue(name, source), size })),
  ];
  return places.filter(({ size }) => size > 0).toSorted((one, other) => one.size - other.size);
}
