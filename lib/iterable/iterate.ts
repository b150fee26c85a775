/** One run of an iterable job: its hooks, and the loop between them. */

import { setImmediate as nextTurn } from "node:timers/promises";
import { isThenable } from "../base/awaitable.js";
import { PUT_BACK } from "../job/outcome.js";
import type { Run } from "../job/run.js";
import { JobCancelledError } from "../results/errors.js";
import { Iteration } from "./iteration.js";

/** Items that never wait for anything would keep signals and saves from their turn on the event loop. */
const BREATH_MS = 20;

export interface Iterating {
  items(args: unknown[], cursor: unknown): AsyncIterable<unknown> | Iterable<unknown>;
  eachIteration(item: unknown, ...args: unknown[]): unknown;
  total(...args: unknown[]): unknown;
  onStart(...args: unknown[]): unknown;
  onResume(...args: unknown[]): unknown;
  onStop(...args: unknown[]): unknown;
  onCancel(...args: unknown[]): unknown;
  onComplete(...args: unknown[]): unknown;
}

export async function iterate(job: Iterating, args: unknown[], run: Run): Promise<unknown> {
  const iteration = (run.iteration ??= new Iteration(run));
  const isComplete = !iteration.cancellation && (await work(job, args, run, iteration));
  // `cancel` on a dispatched job ends the run from outside.
  const cancellation = run.signal.reason instanceof JobCancelledError ? run.signal.reason : undefined;
  if (cancellation) {
    try {
      await job.onCancel(...args);
    } catch (error) {
      // A retry would only find the job cancelled again.
      run.logger.error({ err: error }, "onCancel failed");
    }
    return run.end({ kind: "dropped", error: cancellation });
  }
  return isComplete && !run.hasEnded ? job.onComplete(...args) : run.end(PUT_BACK);
}

/** Says whether the items ran out. */
async function work(job: Iterating, args: unknown[], run: Run, iteration: Iteration): Promise<boolean> {
  try {
    await (iteration.cursor === undefined ? job.onStart(...args) : job.onResume(...args));
    iteration.total ??= readTotal(await job.total(...args), run);
    return await walk(job, args, run, iteration);
  } catch (error) {
    // The item was given the signal, and gave up because of it.
    if (run.signal.reason instanceof JobCancelledError) return false;
    throw error;
  } finally {
    await job.onStop(...args);
  }
}

async function walk(job: Iterating, args: unknown[], run: Run, iteration: Iteration): Promise<boolean> {
  const { signal } = run;
  const mustStop = (): boolean => signal.aborted || run.hasEnded || iteration.mustYield();
  let breathedAt = performance.now();
  for await (const pair of job.items(args, iteration.cursor)) {
    if (mustStop()) return false;
    if (!Array.isArray(pair) || pair.length !== 2) {
      throw new TypeError(`${run.payload.class}: items must yield [item, cursor] pairs, as in yield [row, row.id]`);
    }
    const cursor = iteration.encode(pair[1]);
    const result = job.eachIteration(pair[0], ...args);
    if (isThenable(result)) await result;
    // An item that returns early on its signal is not finished.
    if (signal.aborted) return false;
    iteration.advance(cursor);

    if (performance.now() - breathedAt > BREATH_MS) {
      await nextTurn();
      breathedAt = performance.now();
    }
    // Asking for the next item may take long.
    if (mustStop()) return false;
  }
  return !signal.aborted;
}

function readTotal(total: unknown, run: Run): number | undefined {
  if (total === undefined || (Number.isSafeInteger(total) && (total as number) >= 0))
    return total as number | undefined;
  throw new TypeError(`${run.payload.class}: total must return a whole number, or nothing`);
}
