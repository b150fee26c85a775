/** What marks a job as dispatched: `result_ttl` in its payload, and a record that commits with its push. */

import * as v from "valibot";
import { durationWithin, toMilliseconds, type Duration } from "../base/duration.js";
import type { PushHook, Template } from "../client/push.js";
import type { OptionFeature } from "../job/feature.js";
import type { PushOptions } from "../job/options.js";
import type { Run } from "../job/run.js";
import { currentScope } from "../logging/scope.js";
import { openRecord } from "../redis/results/record.js";
import { className } from "../wire/display.js";
import type { Payload } from "../wire/payload.js";

export const DEFAULT_TTL_SECONDS = 24 * 60 * 60;

/** In place of a TTL: the job has a record only if a dispatch has taken it as its stand-in. */
export const ON_DEMAND = 0;

declare module "../job/options.js" {
  interface PushOptions {
    /** How long a dispatched job's result is kept. Defaults to "24h". */
    resultTtl?: Duration;
  }
}

declare module "../job/definition.js" {
  interface Definition {
    /** Whether every run has a record, however it was pushed. */
    readonly isAlwaysRecorded?: boolean;
  }
}

export const resultOptions: OptionFeature = { pushOptions: { resultTtl: v.optional(durationWithin("1s", "3650d")) } };

const record: PushHook = ({ job, commits }) => {
  commits.pushed.unshift(openRecord(className(job)));
};

/** Were children to queue behind their parents, every parent would be in memory before the first child ran. */
const jumpQueue: PushHook = (push) => void (push.front ||= currentScope().run !== undefined);

/** The template of pushes that have a record. */
export function recorded(template: Template, { resultTtl }: PushOptions): Template {
  const ttl = resultTtl ? Math.ceil(toMilliseconds(resultTtl) / 1000) : DEFAULT_TTL_SECONDS;
  return { ...template, fields: { ...template.fields, result_ttl: ttl }, hooks: [...(template.hooks ?? []), record] };
}

/** The template of pushes that someone may wait for. */
export function dispatched(template: Template, options: PushOptions): Template {
  const base = template.hooks?.includes(record) ? template : recorded(template, options);
  return { ...base, hooks: [...base.hooks!, jumpQueue], takesStandIn: true };
}

/** Whether someone may be waiting for the job: surely so, or only if a duplicate dispatch has turned to it. */
export function awaitedOf(job: Payload): boolean | "maybe" {
  const ttl = resultTtlOf(job);
  return ttl === ON_DEMAND ? "maybe" : ttl !== undefined;
}

/** How many seconds to keep this job's result, or undefined if it has no record. */
export function resultTtlOf({ result_ttl: ttl, result_on_demand }: Payload, run?: Run): number | undefined {
  if (ttl === undefined && run?.definition?.isAlwaysRecorded) return DEFAULT_TTL_SECONDS;
  if (ttl === undefined) return result_on_demand === true ? ON_DEMAND : undefined;
  return Number.isSafeInteger(ttl) && (ttl as number) > 0 ? (ttl as number) : DEFAULT_TTL_SECONDS;
}
