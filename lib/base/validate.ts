import * as v from "valibot";
import { clip } from "./humanize.js";
import { didYouMean } from "./suggest.js";

interface Guidance {
  /** What to do in place of an option that users bring from other libraries, where spelling is no guide. */
  instead?: ReadonlyMap<string, string>;
  /** Shown to whoever gives something other than an object. */
  example?: string;
}

/** An object of options, in which an unknown name is an error that suggests the right one. */
export function optionsSchema<const E extends v.ObjectEntries>(entries: E, { instead, example }: Guidance = {}) {
  const known = Object.keys(entries);
  return v.strictObject(entries, (issue) => {
    if (issue.expected === "never") {
      const name = String(issue.input);
      if (instead?.has(name)) return `is not an option. ${instead.get(name)}`;
      return `is not an option.${didYouMean(name, known) || ` The options are ${known.join(", ")}.`}`;
    }
    if (issue.expected !== "Object") return "is required";
    return example ? `must be an object such as ${example}` : "must be an object";
  });
}

export function functionSchema<F>() {
  return v.custom<F>((value) => typeof value === "function", "must be a function");
}

export function wholeNumberSchema(least: number, most: number = Number.MAX_SAFE_INTEGER) {
  const range = most === Number.MAX_SAFE_INTEGER ? `of ${least} or more` : `from ${least} to ${most}`;
  return v.custom<number>(
    (value) => Number.isInteger(value) && (value as number) >= least && (value as number) <= most,
    `must be a whole number ${range}`,
  );
}

const SECRET = /password|secret|url|key|redis|auth/i;
const MOST_SHOWN = 100;

/** Throws a TypeError that says where the options were given, which one is wrong, and what it should be. */
export function validate<S extends v.GenericSchema>(schema: S, input: unknown, where: string): v.InferOutput<S> {
  const result = v.safeParse(schema, input, { abortEarly: true, message: defaultMessage });
  if (result.success) return result.output;

  const [issue] = result.issues;
  const path = v.getDotPath(issue);
  const showValue = issue.message.startsWith("must") && !SECRET.test(path ?? "");
  const subject = path === null ? "the options" : `"${path}"`;
  throw new TypeError(`${where}: ${subject} ${issue.message}${showValue ? describeReceived(issue) : ""}`);
}

const KINDS: Record<string, string> = {
  array: "an array",
  boolean: "true or false",
  number: "a number",
  string: "a string",
};

function defaultMessage({ type, expected }: v.BaseIssue<unknown>): string {
  return `must be ${KINDS[type] ?? expected?.replace(/^\((.*)\)$/, "one of $1").replaceAll(" | ", ", ")}`;
}

function describeReceived({ type, expected, input, received }: v.BaseIssue<unknown>): string {
  if (typeof input !== "string") return `, but got ${received}`;
  const shown = JSON.stringify(clip(input, MOST_SHOWN));
  const suggestion = type === "picklist" ? didYouMean(input, expected?.match(/[^"|() ]+/g) ?? []) : "";
  return `, but got ${shown}${suggestion && `.${suggestion}`}`;
}
