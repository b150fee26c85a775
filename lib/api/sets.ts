import { config } from "../client/config.js";
import { clear } from "../redis/admin/clear.js";
import type { Collection, Row } from "../redis/admin/walk.js";
import { sidekiq } from "../redis/keys.js";
import { moveEntries } from "../redis/move-entries.js";
import { callHook } from "../server/report.js";
import type { Payload } from "../wire/payload.js";
import type { Filter } from "./filter.js";
import { idOf, JobList } from "./job-list.js";
import { JobRecord } from "./job-record.js";
import { deleting, deletionEffects, enqueueing, KILLED, killing, rescheduling, retrying, type Mover } from "./moves.js";
import type { Source } from "./source.js";

export type SetName = "schedule" | "retry" | "dead";

/** Few enough that Redis is not held up even when each move carries several features' writes. */
const MOVES_PER_CALL = 200;

/** Jobs in order of a time. Each bulk method takes the jobs that match, or all, and says how many it moved. */
export abstract class JobSet extends JobList<SortedEntry> {
  /** @internal */
  readonly collection: Collection;

  constructor(
    readonly name: SetName,
    source: Source,
  ) {
    super(source);
    this.collection = { key: sidekiq[name], order: name === "dead" ? "descending" : "ascending" };
  }

  /** The entries whose time is in the range, both ends included. */
  async *fetch(from: Date, to: Date = from): AsyncGenerator<SortedEntry> {
    const [first, last] = [secondsOf(from, "fetch") - 0.0005, secondsOf(to, "fetch") + 0.0005];
    const start = { score: String(this.name === "dead" ? last : first) };
    for await (const entries of this.batches({}, start)) {
      for (const entry of entries) {
        if (entry.score < first || entry.score > last) return;
        yield entry;
      }
    }
  }

  retryAll(filter: Filter = {}): Promise<number> {
    return this.#onceEach(filter, (entries) => this.move(entries, retrying));
  }

  addAllToQueue(filter: Filter = {}): Promise<number> {
    return this.#onceEach(filter, (entries) => this.move(entries, enqueueing));
  }

  /** As in Sidekiq, `onDeath` is not called for these. */
  async killAll(filter: Filter = {}): Promise<number> {
    return this.name === "dead" ? 0 : this.#each(filter, (entries) => this.move(entries, killing));
  }

  /** Takes no default, so that a filter that is missing by mistake deletes nothing. `clear` deletes all. */
  deleteAll(filter: Filter): Promise<number> {
    return this.#each(filter, (entries) => this.move(entries, deleting));
  }

  async rescheduleAll(at: Date, filter: Filter = {}): Promise<number> {
    secondsOf(at, "rescheduleAll");
    return this.#onceEach(filter, async (entries) => {
      return (await Promise.all(entries.map((entry) => entry.reschedule(at)))).filter(Boolean).length;
    });
  }

  clear(): Promise<number> {
    return clear(this.connection, this.collection, deletionEffects);
  }

  /** @internal */
  entryOf(row: Row): SortedEntry {
    return new SortedEntry(this, row);
  }

  /** @internal */
  async move(entries: readonly JobRecord[], mover: Mover): Promise<number> {
    const moves = entries.flatMap(({ bytes }) => mover(bytes) ?? []);
    return moves.length === 0 ? 0 : moveEntries(this.connection, this.collection.key, moves);
  }

  /** A job that is rescheduled, or retried and fails again, comes back into the set, perhaps ahead of the walk. */
  #onceEach(filter: Filter, act: (entries: SortedEntry[]) => Promise<number>): Promise<number> {
    const seen = new Set<string>();
    return this.#each(filter, (entries) => {
      const fresh = entries.filter((entry) => !seen.has(entry.jid ?? entry.value));
      for (const entry of fresh) seen.add(entry.jid ?? entry.value);
      return act(fresh);
    });
  }

  async #each(filter: Filter, act: (entries: SortedEntry[]) => Promise<number>): Promise<number> {
    let count = 0;
    for await (const entries of this.batches(filter)) {
      for (let start = 0; start < entries.length; start += MOVES_PER_CALL)
        count += await act(entries.slice(start, start + MOVES_PER_CALL));
    }
    return count;
  }
}

/** Jobs that are to run later, soonest first. */
export class ScheduledSet extends JobSet {
  constructor(source: Source = {}) {
    super("schedule", source);
  }
}

/** Jobs that failed and will run again, soonest first. */
export class RetrySet extends JobSet {
  constructor(source: Source = {}) {
    super("retry", source);
  }
}

/** Jobs that failed for the last time, latest first. */
export class DeadSet extends JobSet {
  constructor(source: Source = {}) {
    super("dead", source);
  }
}

/** Each action gives false, and does nothing, if the entry has left its set since it was read. */
export class SortedEntry extends JobRecord {
  #row: Row;

  /** @internal */
  constructor(
    readonly parent: JobSet,
    row: Row,
  ) {
    super(row.bytes);
    this.#row = row;
  }

  /** For the set's `get`. */
  get id(): string {
    return idOf(this.#row);
  }

  /** `at`, in seconds. */
  get score(): number {
    return Number(this.#row.score.replace("inf", "Infinity"));
  }

  /** When it is due, or when it died. */
  get at(): Date {
    return new Date(Math.round(this.score * 1000));
  }

  /** Queues it now, without using up one of its retries. An entry that is not a job stays where it is. */
  retry(): Promise<boolean> {
    return this.#move(retrying);
  }

  /** Queues it now. */
  addToQueue(): Promise<boolean> {
    return this.#move(enqueueing);
  }

  /** Moves it to the dead set, and calls this process's `onDeath`. */
  async kill(): Promise<boolean> {
    if (this.parent.name === "dead" || !(await this.#move(killing))) return false;
    const job = this.item as Payload;
    if (this.isReadable) await callHook(() => config.onDeath?.(job, KILLED), { during: "onDeath", job });
    return true;
  }

  delete(): Promise<boolean> {
    return this.#move(deleting);
  }

  async reschedule(at: Date): Promise<boolean> {
    const { collection, name } = this.parent;
    if (name === "dead") throw new TypeError("A dead job has no due time to change. Use retry() to run it again.");
    const score = String(secondsOf(at, "reschedule"));
    if (!(await this.#move(rescheduling(collection.key, this.score * 1000, at.getTime())))) return false;
    this.#row = { ...this.#row, score };
    return true;
  }

  async #move(mover: Mover): Promise<boolean> {
    return (await this.parent.move([this], mover)) === 1;
  }
}

function secondsOf(time: Date, where: string): number {
  if (!(time instanceof Date) || Number.isNaN(time.getTime()))
    throw new TypeError(`${where} takes a valid Date, but got ${String(time)}`);
  return time.getTime() / 1000;
}
