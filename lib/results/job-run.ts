import type { Duration } from "../base/duration.js";
import { currentScope } from "../logging/scope.js";
import type { RunRecord, State } from "../redis/results/record.js";
import { decodeJson } from "../wire/decode.js";
import type { Jid } from "../wire/values.js";
import { errorOf } from "./ending.js";
import { JobCancelledError, notFound } from "./errors.js";
import { storeOf } from "./store.js";
import { readTimeout, waitFor, type Subject } from "./wait.js";

export interface Waitable<R> {
  /**
   * The result, or the job's error once it is dead. A bare number is milliseconds. The timeout ends the wait and
   * leaves the job. It defaults to a minute, and to 30 days in a workflow.
   */
  wait(timeout?: number | Duration, options?: { signal?: AbortSignal }): Promise<R>;
}

export interface RunStatus {
  readonly state: State;
  /** When a job that is scheduled or retrying is due. */
  readonly dueAt?: Date;
  /** What the job last gave to `reportProgress`. */
  readonly progress?: unknown;
  /** What a wait rejects with, for a job that failed or was cancelled. */
  readonly error?: Error;
}

/** A job that was dispatched. */
export interface JobRun<R> extends Waitable<R> {
  readonly jid: Jid;
  status(): Promise<RunStatus>;
  /** A waiting job never starts, and a running one's signal aborts. False if it had already ended. */
  cancel(): Promise<boolean>;
}

/** Await it for the run, or call `wait` on it for the result. */
export type Dispatch<R> = Promise<JobRun<R>> & Waitable<R>;
export type BulkDispatch<R> = Promise<JobRun<R>[]> & Waitable<R[]>;

/** Keeps pushes back after it has answered them with a jid. */
export interface Holder {
  /** Waits until the job is pushed, and gives its jid or its stand-in's. It rejects if that cannot happen. */
  follow(jid: Jid): Promise<Jid>;
}

declare module "../logging/scope.js" {
  interface Scope {
    readonly holder?: Holder;
  }
}

export class AttachedRun implements JobRun<unknown> {
  readonly #subject: Subject;
  readonly #holder = currentScope().holder;

  constructor(
    readonly jid: Jid,
    subject: Subject,
  ) {
    this.#subject = subject;
  }

  async wait(timeout?: number | Duration, { signal }: { signal?: AbortSignal } = {}): Promise<unknown> {
    const jid = this.#holder ? await this.#holder.follow(this.jid) : this.jid;
    return (await waitFor({ subject: this.#subject, jids: [jid], timeoutMs: readTimeout(timeout), signal }))[0];
  }

  async status(): Promise<RunStatus> {
    const record = await storeOf(this.#subject.client).read((await this.#holder?.follow(this.jid)) ?? this.jid);
    if (!record) throw notFound(this.jid);
    return statusOf(record, this.jid);
  }

  async cancel(): Promise<boolean> {
    return storeOf(this.#subject.client).cancel(this.#holder ? await this.#holder.follow(this.jid) : this.jid);
  }
}

export function statusOf({ state, dueAt, progress, ending }: RunRecord, jid: Jid): RunStatus {
  return {
    state,
    ...(dueAt !== undefined && { dueAt: new Date(dueAt) }),
    ...(progress !== undefined && { progress: decodeJson(progress) }),
    ...(ending && state !== "done" && { error: errorOf(ending, jid) }),
  };
}

export function dispatchOf(pushed: Promise<Jid | null>, subject: Subject): Dispatch<unknown> {
  const attached = pushed.then((jid) => new AttachedRun(orStopped(jid, subject), subject));
  const wait: Waitable<unknown>["wait"] = (timeout, options) => attached.then((run) => run.wait(timeout, options));
  return Object.assign(attached, { wait });
}

export function bulkDispatchOf(pushed: Promise<(Jid | null)[]>, subject: Subject): BulkDispatch<unknown> {
  const attached = pushed.then((jids) => jids.map((jid) => new AttachedRun(orStopped(jid, subject), subject)));
  const { holder } = currentScope();
  const wait: Waitable<unknown[]>["wait"] = async (timeout, { signal } = {}) => {
    let jids = (await attached).map(({ jid }) => jid);
    if (holder) jids = await Promise.all(jids.map((jid) => holder.follow(jid)));
    return waitFor({ subject, jids, timeoutMs: readTimeout(timeout), signal });
  };
  return Object.assign(attached, { wait });
}

function orStopped(jid: Jid | null, { name }: Subject): Jid {
  if (jid === null) throw new JobCancelledError(`${name} was not dispatched, because client middleware stopped it`);
  return jid;
}
