import { types } from "node:util";
import * as v from "valibot";
import { validate } from "../base/validate.js";
import { DEFAULT_QUEUE } from "../wire/payload.js";
import { readTimestamp } from "../wire/timestamps.js";
import { backtraceSchema, nameSchema, retrySchema, tagsSchema } from "./fields.js";
import type { Template } from "./push.js";

/** A job spelled as Sidekiq spells it. Fields that are not listed travel with it. */
export interface Item {
  class: string;
  args: readonly unknown[];
  queue?: string;
  retry?: boolean | number;
  /** When it is due: a Date, or an epoch timestamp. */
  at?: Date | number;
  [field: string]: unknown;
}

/** A job for each list of arguments. `at` is one time for them all, or a time for each. */
export interface BulkItem {
  class: string;
  args: readonly (readonly unknown[])[];
  queue?: string;
  retry?: boolean | number;
  at?: Date | number | readonly (Date | number)[];
  [field: string]: unknown;
}

const timeSchema = v.pipe(
  v.custom<Date | number>((at) => toEpochMs(at) !== undefined, "must be a valid Date or an epoch timestamp"),
  v.transform((at) => toEpochMs(at)!),
);

/** It would travel as a field that nothing reads. */
const spelled = (name: string) => v.optional(v.never(`is spelled "${name}" here, as in the payload`));

const entries = {
  class: nameSchema,
  args: v.custom<unknown[]>(Array.isArray, "must be an array"),
  queue: v.optional(nameSchema, DEFAULT_QUEUE),
  retry: v.optional(retrySchema, true),
  at: v.optional(timeSchema),
  jid: v.optional(nameSchema),
  tags: v.optional(tagsSchema),
  backtrace: v.optional(backtraceSchema),
  dead: v.optional(v.boolean()),
  retry_queue: v.optional(nameSchema),
  retry_for: v.optional(v.number("must be a number of seconds")),
  retryQueue: spelled("retry_queue"),
  retryFor: spelled("retry_for"),
  logLevel: spelled("log_level"),
};

const wholeMessage = (issue: v.LooseObjectIssue): string =>
  issue.expected === "Object" ? "must be an object" : "is required";
const itemSchema = v.looseObject(entries, wholeMessage);
const timesSchema = v.optional(v.lazy((at) => (Array.isArray(at) ? v.array(timeSchema) : timeSchema)));
const bulkSchema = v.looseObject({ ...entries, at: timesSchema }, wholeMessage);

export function readItem(item: Item, where: string): { template: Template; args: unknown[]; dueAt?: number } {
  const { args, at, ...fields } = validate(itemSchema, item, where);
  return { template: { fields }, args, dueAt: at };
}

export function readBulkItem(item: BulkItem): { template: Template; rows: unknown[][]; dueAt?: number | number[] } {
  const { args, at, ...fields } = validate(bulkSchema, item, "pushBulk");
  return { template: { fields }, rows: args as unknown[][], dueAt: at };
}

function toEpochMs(at: unknown): number | undefined {
  if (types.isDate(at)) return Number.isNaN(at.getTime()) ? undefined : at.getTime();
  return typeof at === "number" ? readTimestamp(at) : undefined;
}
