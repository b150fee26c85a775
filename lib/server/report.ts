import { toError } from "../base/thrown.js";
import { config, type ErrorContext } from "../client/config.js";
import { log } from "../logging/logger.js";
import { currentScope } from "../logging/scope.js";

/** Logs an error of the worker's own or of a hook, and tells `onError`. */
export function report(thrown: unknown, context: ErrorContext): void {
  const error = toError(thrown);
  log(currentScope(), "error", { err: error }, `error during ${context.during}`);
  notify(error, context);
}

/** Tells `onError`, and does not wait for it. */
export function notify(error: Error, context: ErrorContext): void {
  const { onError } = config;
  if (!onError) return;
  (async () => onError(error, context))().catch((thrown: unknown) => {
    log(currentScope(), "error", { err: toError(thrown) }, "error during onError");
  });
}

/** Runs a user's hook. If it throws, that is reported and the answer is undefined. */
export async function callHook<T>(hook: () => T, context: ErrorContext): Promise<Awaited<T> | undefined> {
  try {
    return await hook();
  } catch (thrown) {
    report(thrown, context);
    return undefined;
  }
}
