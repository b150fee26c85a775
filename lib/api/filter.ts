import { inspect } from "node:util";
import * as v from "valibot";
import { optionsSchema, validate } from "../base/validate.js";
import type { Sieve } from "../redis/admin/walk.js";
import { isPlain } from "../wire/encode.js";
import type { JobRecord } from "./job-record.js";

/** A job must meet every condition that is given. A bare string stands for `text`. */
export type Filter = string | Conditions;

export interface Conditions {
  /** Occurs anywhere in the payload, whatever the case of its ASCII letters. */
  readonly text?: string;
  /** Is the job's `displayClass`. */
  readonly class?: string;
  /** Is the job's `errorClass`. */
  readonly error?: string;
  readonly jid?: string;
  readonly requestId?: string;
}

export const LONGEST_FILTER = 1_000;

// A condition that is misspelt, empty or undefined must not pass for "every job" in a bulk deletion.
const condition = v.exactOptional(
  v.pipe(
    v.string(),
    v.nonEmpty("must not be empty"),
    v.maxLength(LONGEST_FILTER, `must be at most ${LONGEST_FILTER} characters long`),
  ),
);
const filterSchema = optionsSchema({
  text: condition,
  class: condition,
  error: condition,
  jid: condition,
  requestId: condition,
});

export interface Matcher {
  /** Spares the network most of the jobs that `matches` would turn down. */
  readonly sieve: Sieve;
  readonly matches: (job: JobRecord) => boolean;
}

export function matcherOf(filter: Filter): Matcher {
  if (typeof filter !== "string" && !(typeof filter === "object" && filter !== null && isPlain(filter)))
    throw new TypeError(
      `A job filter is a string or an object such as { class: "HardJob" }, but got ${inspect(filter)}`,
    );
  const wanted = validate(filterSchema, typeof filter === "string" ? { text: filter } : filter, "A job filter");
  const text = wanted.text ?? wordOf(wanted.jid ?? wanted.requestId ?? wanted.error ?? wanted.class);
  return {
    sieve: text === undefined ? {} : { texts: [...new Set([text, JSON.stringify(text).slice(1, -1)])] },
    matches: (job) =>
      (wanted.jid === undefined || job.jid === wanted.jid) &&
      (wanted.requestId === undefined || job.requestId === wanted.requestId) &&
      (wanted.error === undefined || job.errorClass === wanted.error) &&
      (wanted.class === undefined || job.displayClass === wanted.class),
  };
}

/** A part of the value that is in the payload however that was escaped, and even if the value was put together. */
function wordOf(value: string | undefined): string | undefined {
  return value?.match(/^[\w-]+/)?.[0];
}
