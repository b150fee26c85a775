import { inspect } from "node:util";
import * as v from "valibot";
import { isDuration, toMilliseconds, type Duration } from "../base/duration.js";
import { optionsSchema, validate, wholeNumberSchema } from "../base/validate.js";

/** About 31 years. A longer delay is a timestamp passed by mistake. */
const LONGEST_DELAY_SECONDS = 1e9;

export const nameSchema = v.custom<string>(
  (value) =>
    typeof value === "string" && /^\P{Cc}{1,255}$/u.test(value) && value.trim() === value && value.isWellFormed(),
  "must be a name of 1 to 255 characters, with no control characters and no space at either end",
);

export const retrySchema = v.union([v.boolean(), wholeNumberSchema(0)], "must be true, false or a number of retries");
export const backtraceSchema = v.union([v.boolean(), wholeNumberSchema(0)], "must be true, false or a number of lines");
export const tagsSchema = v.array(v.string(), "must be an array of strings");

/** When a job is due, in epoch milliseconds. A bare number is seconds, as in Sidekiq. */
export function dueIn(delay: number | Duration, jobName: string): number {
  const refuse = (advice: string): never => {
    throw new TypeError(`Cannot enqueue ${jobName}: the delay is ${inspect(delay)}. ${advice}`);
  };
  const seconds = isDuration(delay) ? toMilliseconds(delay) / 1000 : delay;
  if (!Number.isFinite(seconds))
    refuse('Pass seconds, or a duration such as "30s", "5m", "2h" or "7d". For a Date, use performAt.');
  if (seconds >= LONGEST_DELAY_SECONDS)
    refuse("That is over 30 years, and looks like a timestamp. For a point in time, use performAt(date).");
  return Date.now() + seconds * 1000;
}

export function dueAt(time: Date, jobName: string): number {
  const epochMs = (time as Partial<Date> | undefined)?.getTime?.();
  if (epochMs === undefined || Number.isNaN(epochMs)) {
    throw new TypeError(
      `Cannot enqueue ${jobName}: the time is ${inspect(time)}. Pass a valid Date, or use performIn for a delay.`,
    );
  }
  return epochMs;
}

export interface BulkOptions {
  /** When the jobs are due: one time for them all, or a time for each row. */
  at?: Date | readonly Date[];
}

const bulkSchema = optionsSchema({ at: v.optional(v.any()) });

export function dueTimes(options: BulkOptions, jobName: string): number | number[] | undefined {
  const { at } = validate(bulkSchema, options, `${jobName}.performBulk`) as { at?: Date | Date[] };
  if (at === undefined) return undefined;
  return Array.isArray(at) ? Array.from(at, (time) => dueAt(time, jobName)) : dueAt(at, jobName);
}
