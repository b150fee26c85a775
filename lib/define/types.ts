import type { Duration } from "../base/duration.js";
import type { BulkOptions } from "../client/fields.js";
import type { PushOptions } from "../job/options.js";
import type { BulkDispatch, Dispatch, JobRun } from "../results/job-run.js";
import type { Jid } from "../wire/values.js";

// `any` is what lets a function of any parameters satisfy this, and `Parameters` read them back.
// oxlint-disable-next-line typescript/no-explicit-any
export type Fn = (...args: any[]) => any;

/** What every way of defining a job gives. Each push resolves to the jid, or to null if something stopped it. */
export interface Enqueuer<A extends unknown[]> {
  performAsync(...args: A): Promise<Jid | null>;
  /** A bare number is seconds. */
  performIn(delay: number | Duration, ...args: A): Promise<Jid | null>;
  performAt(time: Date, ...args: A): Promise<Jid | null>;
  /** One job for each list of arguments, in order. */
  performBulk(rows: readonly Readonly<A>[], options?: BulkOptions): Promise<(Jid | null)[]>;
  /** The same job with other options. */
  set(options: PushOptions): Enqueuer<A>;
}

/** The handle of a job whose handler gives R. */
export interface JobHandle<A extends unknown[], R> extends Enqueuer<A> {
  /** Pushes now, and has the worker keep the result. */
  dispatch(...args: A): Dispatch<R>;
  dispatchIn(delay: number | Duration, ...args: A): Dispatch<R>;
  dispatchAt(time: Date, ...args: A): Dispatch<R>;
  /** Its `wait` gives the results in the order of the rows. */
  dispatchBulk(rows: readonly Readonly<A>[]): BulkDispatch<R>;
  /** Picks up a job that was dispatched earlier, by any process. */
  attach(jid: Jid): JobRun<R>;
  set(options: PushOptions): JobHandle<A, R>;
}

export type Returned<F> = F extends (...args: never[]) => infer R ? Awaited<R> : never;
