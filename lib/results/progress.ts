import { singleton } from "../base/singleton.js";
import type { Host, Run } from "../job/run.js";
import { currentScope } from "../logging/scope.js";
import { encodeJson } from "../wire/encode.js";
import type { Json } from "../wire/values.js";
import { resultTtlOf } from "./mark.js";

const MAX_PROGRESS_LENGTH = 16 * 1024;

/** For each host that keeps progress: what takes a report, as JSON. */
export const progressSinks = singleton(
  "progress-sinks",
  () => new WeakMap<Host, (run: Run, progress: string) => void>(),
);

/**
 * Tells `status()` how far the running job has come, as any small JSON value. It never waits for Redis, and does
 * nothing in a job that was not dispatched.
 */
export function reportProgress<T>(progress: T & Json<T>): void {
  const { run } = currentScope();
  if (!run || resultTtlOf(run.payload, run) === undefined) return;
  const text = encodeJson(progress, "Cannot report progress");
  if (text.length > MAX_PROGRESS_LENGTH) {
    throw new TypeError(
      `Cannot report progress: it is over ${MAX_PROGRESS_LENGTH} characters. Report counts, not data.`,
    );
  }
  progressSinks.get(run.host)?.(run, text);
}
