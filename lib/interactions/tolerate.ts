import { isThenable } from "../base/awaitable.js";
import { toError } from "../base/thrown.js";
import { keepTrackOf } from "../client/enqueue.js";
import { log } from "../logging/logger.js";
import { currentScope } from "../logging/scope.js";

/** A store that is down fails every request's write, and one line a minute says as much as all of them. */
const QUIET_MS = 60_000;
let last: { message: string; at: number } | undefined;

/** Runs a part of the recording, which must fail nothing else. Nobody waits for a write but `close`. */
export function tolerate<T>(action: () => T): T | undefined {
  try {
    const result = action();
    if (isThenable(result)) void keepTrackOf(Promise.resolve(result).catch(warn));
    return result;
  } catch (thrown) {
    warn(thrown);
    return undefined;
  }
}

function warn(thrown: unknown): void {
  const error = toError(thrown);
  if (last?.message === error.message && performance.now() - last.at < QUIET_MS) return;
  last = { message: error.message, at: performance.now() };
  log(currentScope(), "warn", { err: error }, "an interaction was not fully recorded");
}
