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

const notHere = v.optional(v.never("acts in the worker, so it belongs where the job is defined"));
const pushSchema = optionsSchema({
  ...pushEntries,
  ...Object.fromEntries(Object.keys(runEntries).map((name) => [name, notHere])),
});

export function checkName(name: string, where: string): string {
  return validate(v.object({ name: nameSchema }), { name }, where).name;
}

/** The options of a job that runs in Node. `extra` are those that its kind of job adds. */
export function checkJobOptions<O extends JobOptions>(options: O, where: string, extra: v.ObjectEntries = {}): O {
  return checkConflicts(
    validate(optionsSchema({ ...pushEntries, ...runEntries, ...extra }), options, where) as O,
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
