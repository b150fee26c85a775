import * as v from "valibot";
import { validate } from "../base/validate.js";
import { DEFAULT_QUEUE } from "../wire/payload.js";
import { readTimestamp } from "../wire/timestamps.js";
import { backtraceSchema, nameSchema, retrySchema, tagsSchema } from "./fields.js";
import type { Template } from "./push.js";

/** A job spelled as Sidekiq spells it. Fields that are not listed travel with it. */
export interface Item<Args = readonly unknown[]> {
  class: string;
  args: Args;
  queue?: string;
  retry?: boolean | number;
  /** When it is due: a Date, or an epoch timestamp. */
  at?: Date | number;
  [field: string]: unknown;
}

const itemSchema = v.looseObject(
  {
    class: nameSchema,
    args: v.custom<unknown[]>(Array.isArray, "must be an array"),
    queue: v.optional(nameSchema, DEFAULT_QUEUE),
    retry: v.optional(retrySchema, true),
    at: v.optional(
      v.custom<Date | number>((at) => toEpochMs(at) !== undefined, "must be a valid Date or an epoch timestamp"),
    ),
    jid: v.optional(nameSchema),
    tags: v.optional(tagsSchema),
    backtrace: v.optional(backtraceSchema),
    retry_queue: v.optional(nameSchema),
    retry_for: v.optional(v.number("must be a number of seconds")),
  },
  (issue) => (issue.expected === "Object" ? "must be an object" : "is required"),
);

export function readItem(
  item: Item,
  where: string,
): { template: Template; args: unknown[]; dueAt: number | undefined } {
  const { args, at, ...fields } = validate(itemSchema, item, where);
  return { template: { fields }, args, dueAt: toEpochMs(at) };
}

export function toEpochMs(at: unknown): number | undefined {
  if (at instanceof Date) return Number.isNaN(at.getTime()) ? undefined : at.getTime();
  return typeof at === "number" ? readTimestamp(at) : undefined;
}
