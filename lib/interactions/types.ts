import type { Awaitable } from "../base/awaitable.js";
import type { Jid, JsonValue } from "../wire/values.js";

export type Details = Readonly<Record<string, JsonValue | undefined>>;

/** Something that someone asked for, such as a request or a command. It owns the jobs enqueued beneath it. */
export interface Interaction {
  /** Its `request_id`. Callers choose those, so several interactions can share one. */
  readonly id: string;
  /** Tells it from every other interaction. Keys sort by the time they were made. */
  readonly key: string;
  readonly name: string;
  readonly user: string | undefined;
  readonly startedAt: Date;
  /** Empty inside its jobs, since payloads do not carry it. */
  readonly details: Details;
}

export const INTERACTION_STATES = ["running", "done", "failed"] as const;
export type InteractionState = (typeof INTERACTION_STATES)[number];

export interface RecordedError {
  readonly name: string;
  readonly message: string;
}

export interface InteractionRecord extends Interaction {
  /** How its own function or request went, whatever becomes of its tasks. */
  readonly state: InteractionState;
  readonly durationMs: number | undefined;
  readonly error: RecordedError | undefined;
}

/** `waiting` is a job that a limit holds back, or a suspended workflow. `dropped` is cancelled, expired or deleted. */
export const TASK_STATES = [
  "scheduled",
  "queued",
  "waiting",
  "running",
  "retrying",
  "done",
  "dead",
  "discarded",
  "dropped",
] as const;
export type TaskState = (typeof TASK_STATES)[number];

export interface StoredInteraction extends InteractionRecord {
  /** How many tasks it has in each state. `omitted` came after it had reached the cap, and are not in `total`. */
  readonly tasks: Readonly<Record<TaskState | "total" | "omitted", number>>;
}

/** What is known of a job when it is pushed. */
export interface TaskOrigin {
  /** Its class, or for a method call or an Active Job what it really runs. */
  readonly name: string;
  readonly queue: string;
  /** The job that enqueued it. */
  readonly parentJid: Jid | undefined;
  readonly enqueuedAt: Date;
  readonly dueAt: Date | undefined;
  /** What the `taskDetails` option made of it. */
  readonly details: Details | undefined;
}

/** What its runs have added. */
export interface TaskProgress {
  readonly attempts: number;
  readonly startedAt: Date | undefined;
  /** When its latest run ended, and how long that took. */
  readonly finishedAt: Date | undefined;
  readonly durationMs: number | undefined;
  readonly retryAt: Date | undefined;
  /** Its latest error, which stays after a retry has succeeded. */
  readonly error: RecordedError | undefined;
}

export interface Task extends TaskOrigin, TaskProgress {
  readonly jid: Jid;
  readonly state: TaskState;
  /** 0 for a job that the interaction enqueued itself. */
  readonly depth: number;
}

/** All that one process knows of a task. Reports can arrive out of order, and the latest `reportedAt` holds. */
export interface TaskReport extends Omit<Task, "depth"> {
  /** The key of an interaction that it belongs to. */
  readonly interaction: string;
  readonly reportedAt: Date;
}

export interface PageQuery {
  /** The `next` of the page before. */
  readonly cursor?: string;
  /** From 1 to 1,000. Defaults to 50. */
  readonly limit?: number;
}

export interface Page<T> {
  readonly items: T[];
  /** Absent on the last page. */
  readonly next?: string;
}

/** Each condition must match exactly. */
export interface InteractionFilter {
  readonly id?: string;
  readonly key?: string;
  readonly name?: string;
  readonly user?: string;
  readonly state?: InteractionState;
  /** It has a task in this state. */
  readonly taskState?: TaskState;
  /** It has this task. */
  readonly jid?: Jid;
  /** It started at or after this time. */
  readonly since?: Date;
}

export interface TaskFilter {
  readonly state?: TaskState;
  /** Only this task and those beneath it. */
  readonly under?: Jid;
}

/** Where records are kept. A write that fails is logged, and fails nothing else. */
export interface InteractionStore {
  /** Creates or replaces the record with this `key`. It is called at the start and the end, and may be between. */
  save(record: InteractionRecord): Awaitable<unknown>;
  saveTasks(reports: readonly TaskReport[]): Awaitable<unknown>;
  /** Newest first. */
  list(query: InteractionFilter & PageQuery & { limit: number }): Awaitable<Page<StoredInteraction>>;
  /** In the order of a tree: each task is followed by those that it enqueued. */
  tasks(key: string, query: TaskFilter & PageQuery & { limit: number }): Awaitable<Page<Task>>;
}
