import { DAY_MS } from "../base/duration.js";
import { readCounters, readDaily, resetCounters, type Counter, type Counters } from "../redis/admin/counters.js";
import { queueNames, readQueueHeads } from "../redis/admin/queues.js";
import { DEFAULT_QUEUE } from "../wire/payload.js";
import { ProcessSet } from "./processes.js";
import { summaryOf, type QueueSummary } from "./queue.js";
import { connectionOf, type Source } from "./source.js";

/** The fleet's figures at one moment, Ruby's and Node's together. A failed run counts in `processed` too. */
export interface Stats extends Counters {
  /** Jobs in all of the queues. */
  readonly enqueued: number;
  readonly processesSize: number;
  /** Jobs that were running at each process's last heartbeat. */
  readonly workersSize: number;
  /** Jobs that the processes can run at once. */
  readonly totalConcurrency: number;
  /** In seconds. */
  readonly defaultQueueLatency: number;
  /** In order of name. */
  readonly queues: readonly QueueSummary[];
}

export interface Day {
  /** YYYY-MM-DD, in UTC. */
  readonly date: string;
  readonly processed: number;
  readonly failed: number;
}

const DAYS_KEPT = 5 * 365;
const COUNTERS: readonly Counter[] = ["processed", "failed"];

export const Stats = {
  async fetch(source: Source = {}): Promise<Stats> {
    const connection = connectionOf(source);
    const [counters, heads, processes] = await Promise.all([
      readCounters(connection),
      queueNames(connection).then((names) => readQueueHeads(connection, names)),
      new ProcessSet(source).all(),
    ]);
    const queues = heads.map(summaryOf);
    return {
      ...counters,
      enqueued: queues.reduce((sum, { size }) => sum + size, 0),
      processesSize: processes.length,
      workersSize: processes.reduce((sum, { busy }) => sum + busy, 0),
      totalConcurrency: processes.reduce((sum, { concurrency }) => sum + concurrency, 0),
      defaultQueueLatency: queues.find(({ name }) => name === DEFAULT_QUEUE)?.latency ?? 0,
      queues,
    };
  },

  /** Each of the last `days` days, today last. */
  async history(days: number, source: Source = {}): Promise<Day[]> {
    if (!Number.isInteger(days) || days < 1 || days > DAYS_KEPT)
      throw new TypeError(`Stats.history takes a whole number of days from 1 to ${DAYS_KEPT}, but got ${days}`);
    const first = Date.now() - (days - 1) * DAY_MS;
    const dates = Array.from({ length: days }, (_, day) => new Date(first + day * DAY_MS).toISOString().slice(0, 10));
    const [processed, failed] = await Promise.all(COUNTERS.map((name) => readDaily(connectionOf(source), name, dates)));
    return dates.map((date, day) => ({ date, processed: processed![day]!, failed: failed![day]! }));
  },

  /** Sets the totals to zero. The history stays. */
  async reset(counters: readonly Counter[] = COUNTERS, source: Source = {}): Promise<void> {
    if (!Array.isArray(counters) || counters.length === 0 || counters.some((name) => !COUNTERS.includes(name)))
      throw new TypeError('Stats.reset takes a list of "processed" and "failed"');
    await resetCounters(connectionOf(source), counters);
  },
};
