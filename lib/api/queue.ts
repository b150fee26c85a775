import { clear } from "../redis/admin/clear.js";
import { queueNames, readQueueHeads, removeQueued, setPaused, type QueueHead } from "../redis/admin/queues.js";
import type { Collection, Row } from "../redis/admin/walk.js";
import { sidekiq } from "../redis/keys.js";
import { peekWaiting, type WaitingKey } from "../redis/limits/waiting.js";
import { DEFAULT_QUEUE } from "../wire/payload.js";
import { idOf, JobList } from "./job-list.js";
import { JobRecord } from "./job-record.js";
import { deletionEffects } from "./moves.js";
import { connectionOf, type Source } from "./source.js";

export type { WaitingKey };

export interface QueueSummary {
  readonly name: string;
  readonly size: number;
  /** Jobs that a rate or concurrency limit holds back. They are not in `size`. */
  readonly waiting: number;
  /** Seconds that the next job has waited. */
  readonly latency: number;
  readonly paused: boolean;
}

export function summaryOf({ name, size, waiting, oldest, isPaused }: QueueHead): QueueSummary {
  return { name, size, waiting, latency: oldest ? new JobRecord(oldest).latency : 0, paused: isPaused };
}

/** The jobs that wait for a worker, newest first. */
export class Queue extends JobList<QueuedJob> {
  /** @internal */
  readonly collection: Collection;

  constructor(
    readonly name: string = DEFAULT_QUEUE,
    source: Source = {},
  ) {
    super(source);
    if (typeof name !== "string") throw new TypeError(`new Queue takes a name, but got ${typeof name}`);
    this.collection = { key: sidekiq.queue(name), order: "list" };
  }

  static async all(source: Source = {}): Promise<Queue[]> {
    return (await queueNames(connectionOf(source))).map((name) => new Queue(name, source));
  }

  async summary(): Promise<QueueSummary> {
    return summaryOf((await readQueueHeads(this.connection, [this.name]))[0]!);
  }

  /** Seconds that the next job has waited. */
  async latency(): Promise<number> {
    return (await this.summary()).latency;
  }

  async isPaused(): Promise<boolean> {
    return (await this.summary()).paused;
  }

  /** The limits and keys that hold some of its jobs back, those whose turn is nearest first. */
  waitingKeys(most: number = 25): Promise<WaitingKey[]> {
    return peekWaiting(this.connection, this.name, most);
  }

  /** Node workers stop taking its jobs. Ruby's free Sidekiq goes on taking them. */
  pause(): Promise<boolean> {
    return setPaused(this.connection, this.name, true);
  }

  unpause(): Promise<boolean> {
    return setPaused(this.connection, this.name, false);
  }

  /** The jobs that a limit holds back go too. */
  clear(): Promise<number> {
    const queue = this.name;
    return clear(this.connection, { ...this.collection, queue }, (entry) => deletionEffects(entry, queue));
  }

  /** @internal */
  entryOf(row: Row): QueuedJob {
    return new QueuedJob(this, row);
  }
}

export class QueuedJob extends JobRecord {
  readonly #row: Row;

  /** @internal */
  constructor(
    readonly parent: Queue,
    row: Row,
  ) {
    super(row.bytes, parent.name);
    this.#row = row;
  }

  /** For the queue's `get`. */
  get id(): string {
    return idOf(this.#row);
  }

  /** False if it had already left the queue. */
  delete(): Promise<boolean> {
    const { connection, name } = this.parent;
    return removeQueued(connection, name, this.#row, deletionEffects(this.bytes, name));
  }
}
