import type { Level } from "pino";
import * as v from "valibot";
import type { Awaitable } from "../base/awaitable.js";
import { durationSchema, timeoutSchema, toMilliseconds, type Duration } from "../base/duration.js";
import { functionSchema } from "../base/validate.js";
import type { Client } from "../client/client.js";
import { backtraceSchema, nameSchema, retrySchema, tagsSchema } from "../client/fields.js";
import type { Template } from "../client/push.js";
import { DEFAULT_QUEUE, type Payload } from "../wire/payload.js";

/** The options that act when a job is pushed, which `set` can change. A feature adds its own with `declare module`. */
export interface PushOptions {
  /** Defaults to "default". */
  queue?: string;
  /** How many times to retry. `true`, the default, is 25 times over about 20 days. `false` discards a failed job. */
  retry?: boolean | number;
  retryQueue?: string;
  /** Retry until this long after the first failure, however many times that is. */
  retryFor?: Duration;
  /** `false` discards a job that has used up its retries, instead of keeping it in the dead set. */
  dead?: boolean;
  /** Keep the error's backtrace in the payload: all of it, or this many lines. */
  backtrace?: boolean | number;
  /** Shown in Sidekiq's Web UI. */
  tags?: readonly string[];
  /** The log level while this job runs. */
  logLevel?: Exclude<Level, "trace">;
  /** The Redis to push to. */
  client?: Client;
}

/** All of a job's options. Those added here act in the worker, so they are given where the job is defined. */
export interface JobOptions extends PushOptions {
  /** After this long the job's signal aborts, and the run fails. */
  timeout?: Duration;
  /** The delay before a retry, or what to do instead. `count` is 0 after the first failure. */
  retryIn?: (count: number, error: Error, job: Payload) => Awaitable<Duration | "discard" | "kill" | undefined>;
  /** Runs when the retries are used up. Returning "discard" keeps the job out of the dead set. */
  retriesExhausted?: (job: Payload, error: Error) => unknown;
}

export const pushOptionEntries = {
  queue: v.optional(nameSchema),
  retry: v.optional(retrySchema),
  retryQueue: v.optional(nameSchema),
  retryFor: v.optional(durationSchema),
  dead: v.optional(v.boolean()),
  backtrace: v.optional(backtraceSchema),
  tags: v.optional(tagsSchema),
  logLevel: v.optional(v.picklist(["debug", "info", "warn", "error", "fatal"])),
  client: v.optional(
    v.custom<Client>((value) => typeof value === "object" && value !== null && "backend" in value, "must be a Client"),
  ),
};

export const runOptionEntries = {
  timeout: v.optional(timeoutSchema),
  retryIn: v.optional(functionSchema()),
  retriesExhausted: v.optional(functionSchema()),
};

/** The options that travel in the payload, under Sidekiq's names. */
export function wireFields(name: string, options: PushOptions): Template["fields"] {
  const { queue = DEFAULT_QUEUE, retry = true, retryQueue, retryFor, dead, backtrace, tags, logLevel } = options;
  const optional = {
    retry_queue: retryQueue,
    retry_for: retryFor && toMilliseconds(retryFor) / 1000,
    dead,
    backtrace,
    tags,
    log_level: logLevel,
  };
  return {
    class: name,
    queue,
    retry,
    ...Object.fromEntries(Object.entries(optional).filter(([, value]) => value !== undefined)),
  };
}
