/** Errors that escape a job, from a promise that it did not await or a callback that it left behind. */

import { singleton } from "../base/singleton.js";
import { toError } from "../base/thrown.js";
import { PUT_BACK } from "../job/outcome.js";
import type { Run } from "../job/run.js";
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
  if (run && !run.hasEnded) return giveUpOn(run, toError(thrown));
  if (run) return report(thrown, { during: "a callback that outlived its job", job: run.payload });
  if (process.listenerCount("uncaughtException") > 1) return;
  process.off("uncaughtException", guard.onException);
  process.nextTick(() => {
    throw thrown;
  });
}

/** The callback that threw is often the one that the handler was waiting for, and then it would hold its slot for ever. */
function giveUpOn(run: Run, error: Error): void {
  run.fail(error);
  run.abort(error);
  run.abandon(PUT_BACK);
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
