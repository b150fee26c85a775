import * as v from "valibot";
import { optionsSchema, validate } from "../base/validate.js";
import { nameSchema } from "../client/fields.js";
import { pushOptionEntries, runOptionEntries, type JobOptions, type PushOptions } from "../job/options.js";
import { optionFeatures } from "./option-features.js";

const pushEntries = Object.assign(
  {},
  pushOptionEntries,
  ...optionFeatures.map((feature) => feature.pushOptions),
) as v.ObjectEntries;
const runEntries = Object.assign(
  {},
  runOptionEntries,
  ...optionFeatures.map((feature) => feature.runOptions),
) as v.ObjectEntries;

/** BullMQ's names, mostly. By spelling alone, "delay" would be taken for "dead" and "backoff" for "backtrace". */
const instead = new Map([
  ["attempts", 'Use "retry", which does not count the first run.'],
  ["backoff", 'Use "retryIn", a function that gives the delay before each retry.'],
  ["concurrency", "Use limit: { concurrency } for this job, or -c for a worker."],
  ["deduplication", 'Use "unique" or "debounce".'],
  ["delay", "Use performIn or performAt."],
  ["jobId", 'A jid is always random. To stop duplicates, use "unique".'],
  ["limiter", 'Use limit: { rate: "10/s" }.'],
  ["priority", 'Give urgent jobs a "queue" of their own, and name it first with -q.'],
  ["removeOnComplete", 'A finished job is always removed. A result is kept for "resultTtl".'],
  ["removeOnFail", "Use dead: false."],
  ["repeat", "Use cron(expression, job)."],
]);

const notHere = v.optional(v.never("acts in the worker, so it belongs where the job is defined"));
const pushSchema = optionsSchema(
  {
    ...pushEntries,
    ...Object.fromEntries(Object.keys(runEntries).map((name) => [name, notHere])),
  },
  { instead },
);

export function checkName(name: string, where: string): string {
  return validate(v.object({ name: nameSchema }), { name }, where).name;
}

/** The options of a job that runs in Node. `extra` are those that its kind of job adds. */
export function checkJobOptions<O extends JobOptions>(options: O, where: string, extra: v.ObjectEntries = {}): O {
  return checkConflicts(
    validate(optionsSchema({ ...pushEntries, ...runEntries, ...extra }, { instead }), options, where) as O,
    where,
  );
}

/** `base` with the given options laid over it. One that is undefined changes nothing. */
export function checkPushOptions(base: JobOptions, options: PushOptions, where: string): JobOptions {
  const given = Object.entries(validate(pushSchema, options, where)).filter(([, value]) => value !== undefined);
  return checkConflicts({ ...base, ...Object.fromEntries(given) }, where);
}

function checkConflicts<O extends JobOptions>(options: O, where: string): O {
  for (const feature of optionFeatures) {
    const conflict = feature.conflict?.(options);
    if (conflict) throw new TypeError(`${where}: ${conflict}`);
  }
  return options;
}
