/** Errors that escape a job, from a promise that it did not await or a callback that it left behind. */

import { singleton } from "../base/singleton.js";
import { toError } from "../base/thrown.js";
import { currentScope } from "../logging/scope.js";
import { report } from "./report.js";

const guard = singleton("strays", () => ({ workers: 0, onRejection, onException }));

function onRejection(thrown: unknown): void {
  const { run } = currentScope();
  if (run) report(thrown, { during: "a promise that a job did not await", job: run.payload });
  else if (process.listenerCount("unhandledRejection") === 1) throw thrown;
}

function onException(thrown: unknown): void {
  const { run } = currentScope();
  // The callback that threw may be the one that the handler was waiting for.
  if (run && !run.hasEnded) return run.fail(toError(thrown));
  if (run) return report(thrown, { during: "a callback that outlived its job", job: run.payload });
  if (process.listenerCount("uncaughtException") > 1) return;
  process.off("uncaughtException", guard.onException);
  process.nextTick(() => {
    throw thrown;
  });
}

/** Keeps one job's stray error from ending the process. Errors from anywhere else behave as they did. */
export function catchStrays(): () => void {
  if (guard.workers++ === 0)
    process.on("unhandledRejection", guard.onRejection).on("uncaughtException", guard.onException);
  return () => {
    if (--guard.workers === 0)
      process.off("unhandledRejection", guard.onRejection).off("uncaughtException", guard.onException);
  };
}
