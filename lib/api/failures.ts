import type { SearchOptions } from "./job-list.js";
import { DeadSet, RetrySet, type SortedEntry } from "./sets.js";
import type { Source } from "./source.js";

export interface FailureGroup {
  /** A `displayClass`. With `error`, it makes a filter for these jobs. */
  readonly class: string;
  readonly error: string | undefined;
  readonly retrying: number;
  readonly dead: number;
  /** The one that failed last. */
  readonly latest: SortedEntry;
}

export interface Failures {
  /** Largest first. */
  readonly groups: FailureGroup[];
  /** How many jobs were looked at, of the `total` in both sets. */
  readonly scanned: number;
  readonly total: number;
}

type Tally = { -readonly [K in keyof FailureGroup]: FailureGroup[K] };

/** The retry and dead sets, grouped by class and error. `limit` (10,000) and `within` hold for each set. */
export async function groupFailures({
  client,
  limit = 10_000,
  within,
}: Source & Omit<SearchOptions, "from"> = {}): Promise<Failures> {
  const sets = [new RetrySet({ client }), new DeadSet({ client })];
  const searches = await Promise.all(sets.map((set) => set.search({}, { limit, within })));

  const groups = new Map<string, Tally>();
  for (const entry of searches.flatMap(({ entries }) => entries)) {
    const key = `${entry.displayClass}\n${entry.errorClass}`;
    let group = groups.get(key);
    if (!group) {
      group = { class: entry.displayClass, error: entry.errorClass, retrying: 0, dead: 0, latest: entry };
      groups.set(key, group);
    }
    group[entry.parent.name === "dead" ? "dead" : "retrying"]++;
    if (lastFailure(entry) > lastFailure(group.latest)) group.latest = entry;
  }
  return {
    groups: [...groups.values()].toSorted((one, other) => other.retrying + other.dead - one.retrying - one.dead),
    scanned: searches.reduce((sum, { scanned }) => sum + scanned, 0),
    total: searches.reduce((sum, { total }) => sum + total, 0),
  };
}

function lastFailure({ retriedAt, failedAt }: SortedEntry): number {
  return Number(retriedAt ?? failedAt ?? 0);
}
