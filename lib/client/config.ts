import type { Logger } from "pino";
import * as v from "valibot";
import { durationSchema, type Duration } from "../base/duration.js";
import { singleton } from "../base/singleton.js";
import { functionSchema, optionsSchema, validate, wholeNumberSchema } from "../base/validate.js";
import { useLogger } from "../logging/logger.js";
import { redisOptionsSchema, resolveSettings, type RedisOptions } from "../redis/settings.js";
import type { Payload } from "../wire/payload.js";
import type { TimeUnit } from "../wire/timestamps.js";

/** Wraps a push or a run. It may change `job`, and stops it by not calling `next`. */
export type Middleware = (job: Payload, next: () => Promise<unknown>) => unknown;

export interface ErrorContext {
  /** What was going on, in a few words. */
  readonly during: string;
  readonly job?: Payload;
}

export interface Configuration {
  redis?: RedisOptions;
  /** Your own pino logger. Our lines carry the tags in force whether or not it has `logContextMixin`. */
  logger?: Logger;
  /** "seconds", the default, suits every Sidekiq. "milliseconds" is for a fleet that is wholly on 8. */
  timestamps?: TimeUnit;
  /** How many retries `retry: true` stands for. Defaults to 25. */
  maxRetries?: number;
  /** How many jobs the dead set keeps. Defaults to 10,000. Ruby shares the set, so match its `dead_max_jobs`. */
  deadMaxJobs?: number;
  /** How long the dead set keeps a job. Defaults to 180 days. Match Ruby's `dead_timeout_in_seconds`. */
  deadTimeout?: Duration;
  clientMiddleware?: readonly Middleware[];
  serverMiddleware?: readonly Middleware[];
  /** Every failed run, and every error in the worker itself. */
  onError?: (error: Error, context: ErrorContext) => unknown;
  /** A job has failed for the last time. */
  onDeath?: (job: Payload, error: Error) => unknown;
  /** Before the first fetch. If it throws, the worker does not start. */
  onStartup?: () => unknown;
  /** The worker has stopped fetching. */
  onQuiet?: () => unknown;
  /** The worker's last job has ended or been put back. */
  onShutdown?: () => unknown;
  /** After each heartbeat. */
  onBeat?: () => unknown;
}

const hook = v.optional(functionSchema());
const middleware = v.optional(v.array(functionSchema()));

const configurationSchema = optionsSchema({
  redis: v.optional(redisOptionsSchema),
  logger: v.optional(
    v.custom(
      (value) => typeof (value as Partial<Logger> | null)?.isLevelEnabled === "function",
      "must be a pino logger",
    ),
  ),
  timestamps: v.optional(v.picklist(["seconds", "milliseconds"])),
  maxRetries: v.optional(wholeNumberSchema(0)),
  deadMaxJobs: v.optional(wholeNumberSchema(1, 1e9)),
  deadTimeout: v.optional(durationSchema),
  clientMiddleware: middleware,
  serverMiddleware: middleware,
  onError: hook,
  onDeath: hook,
  onStartup: hook,
  onQuiet: hook,
  onShutdown: hook,
  onBeat: hook,
});

export const config: Readonly<Configuration> = singleton("config", () => ({}));

/** Sets the given options and keeps the others. Giving one again replaces it, and `undefined` restores its default. */
export function configure(options: Configuration): void {
  const checked = validate(configurationSchema, options, "configure") as Configuration;
  if (checked.redis) resolveSettings(checked.redis);
  Object.assign(config, checked);
  useLogger(config.logger);
}
