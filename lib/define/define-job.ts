import type { JobOptions, PushOptions } from "../job/options.js";
import type { Limit } from "../limits/limit.js";
import type { JsonArgs } from "../wire/values.js";
import { checkJobOptions, checkName, checkPushOptions } from "./check-options.js";
import { Handle } from "./handle.js";
import type { Enqueuer, Fn, JobHandle, Returned } from "./types.js";

/** A job from a function. Inside it, `currentJob()` gives the jid, the logger and the signal. */
export function defineJob<F extends Fn>(
  name: string,
  perform: F,
  options: Omit<JobOptions, "limit"> & { limit?: Limit<Parameters<F>> } = {},
): JobHandle<JsonArgs<Parameters<F>>, Returned<F>> {
  const where = `defineJob("${checkName(name, "defineJob")}")`;
  if (typeof perform !== "function")
    throw new TypeError(`${where}: the second argument is the function to run, and options come third`);
  return new Handle({ name, options: checkJobOptions(options, where), perform: (args) => perform(...args) }) as never;
}

/** A signature that returns nothing gives a handle that only enqueues. */
export type RemoteJob<F extends Fn> = [ReturnType<F>] extends [void]
  ? Enqueuer<JsonArgs<Parameters<F>, "ruby">>
  : JobHandle<JsonArgs<Parameters<F>, "ruby">, Returned<F>>;

/**
 * A job that runs elsewhere, such as in Ruby. The payload's `queue` and `retry` beat the Ruby class's
 * `sidekiq_options`, so repeat them here.
 */
export function remoteJob<F extends Fn = never>(name: string, options: PushOptions = {}): RemoteJob<F> {
  const where = `remoteJob("${checkName(name, "remoteJob")}")`;
  return new Handle({ name, options: checkPushOptions({}, options, where) }) as never;
}
