import * as v from "valibot";
import { durationWithin, toMilliseconds, type Duration } from "../base/duration.js";
import { singleton } from "../base/singleton.js";
import { optionsSchema, validate } from "../base/validate.js";
import { argumentsOf } from "../client/enqueue.js";
import { nameSchema } from "../client/fields.js";
import { handleOf, type Handle } from "../define/handle.js";
import type { PerformArgs, Performer } from "../define/job-class.js";
import type { Enqueuer } from "../define/types.js";
import { DEFINITION, EXTRA, type Extra } from "../job/definition.js";
import type { Description } from "../redis/cron/schedules.js";
import { mailName, type Envelope } from "../wire/active-job.js";
import { canonicalJson, digestOf } from "../wire/canonical.js";
import { className, displayName } from "../wire/display.js";
import { encodeJson } from "../wire/encode.js";
import type { Payload } from "../wire/payload.js";
import { Flaw } from "./fields.js";
import { Timetable } from "./timetable.js";

export interface CronOptions {
  /** Five fields, or six with seconds first, and then an optional time zone. The default zone is UTC. */
  expression: string;
  /** Shown in the dashboard. A named schedule stays the same one when a deploy changes its arguments or queue. */
  name?: string;
  /** How old a missed tick may be and still be made up. Defaults to an hour. */
  catchUp?: Duration;
}

/** Export it from a module that the worker loads. */
export interface Schedule {
  readonly name: string;
  readonly expression: string;
  /** When it next fires. */
  next(after?: Date): Date;
}

/** A worker's side of a schedule. */
export interface Plan extends Extra {
  readonly kind: "cron";
  readonly description: Description;
  readonly timetable: Timetable;
  readonly handle: Handle;
  readonly args: readonly unknown[];
}

type ArgsOf<J> = J extends Performer & (abstract new () => unknown)
  ? PerformArgs<J>
  : J extends Pick<Enqueuer<infer A>, "performAsync">
    ? A
    : never;

const cronSchema = optionsSchema({
  expression: v.string('must be a cron expression such as "0 3 * * *"'),
  name: v.optional(nameSchema),
  catchUp: v.optional(durationWithin("1s", "7d"), "1h"),
});

/** Every schedule that this process has defined, by id, so that a worker can tell of one that it was not given. */
export const definedSchedules = singleton("schedules", () => new Map<string, Description>());

/** Enqueues `job` with `args` at each tick, once, however many workers have the schedule. */
export function cron<J extends { performAsync: unknown }>(
  when: string | CronOptions,
  job: J,
  ...args: ArgsOf<J>
): Schedule {
  if (typeof job === "string" && typeof when !== "string") {
    throw new TypeError('cron: the expression comes first and then the job, as in cron("0 3 * * *", Job, ...args).');
  }
  const given = typeof when === "object" ? when : { expression: when };
  const { expression, name, catchUp } = validate(cronSchema, given, "cron");
  const where = `cron(${JSON.stringify(expression.slice(0, 100))})`;
  const handle = handleOf(job, where);
  const wired = argumentsOf(handle.style.toWire?.(args) ?? args);
  encodeJson({ args: wired }, where);

  const { fields } = handle.template;
  const klass = className(fields);
  const series = digestOf(canonicalJson(name === undefined ? [klass, fields.queue, wired] : [klass, name]));
  const timetable = timetableOf(expression, series, where);
  const tidy = expression.trim().replaceAll(/\s+/g, " ");
  const description: Description = {
    id: digestOf(series + tidy),
    series,
    name: name ?? nameOf({ ...fields, args: wired } as Payload),
    expression: tidy,
    class: klass,
    queue: fields.queue,
    args: canonicalJson(wired),
    catchUpMs: toMilliseconds(catchUp),
  };
  definedSchedules.set(description.id, description);

  const plan: Plan = { kind: "cron", job: handle[DEFINITION], description, timetable, handle, args };
  const next = (after = new Date()): Date => new Date(timetable.after(after.getTime()));
  const schedule = { name: description.name, expression: tidy, next, [EXTRA]: plan };
  return schedule;
}

function nameOf(job: Payload): string {
  const call = job.wrapped === undefined ? undefined : (job.args[0] as Partial<Envelope> | undefined)?.arguments;
  return (call && mailName(job.wrapped, call)) ?? displayName(job);
}

function timetableOf(expression: string, seed: string, where: string): Timetable {
  try {
    return new Timetable(expression, seed);
  } catch (thrown) {
    throw thrown instanceof Flaw ? new TypeError(`${where}: ${thrown.message}.`) : thrown;
  }
}
