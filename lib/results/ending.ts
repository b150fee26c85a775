/**
 * How a job or a step ended, as bytes: one letter, and then
 *
 * - `m`: its value in MessagePack, or `v`: in V8's format, for the few that msgpackr would change;
 * - `j`: its value in JSON, to or from Ruby;
 * - `e`: the error that it threw, in JSON;
 * - `x`: why it has no value although it threw nothing, in the same form.
 */

import { summarize, toError } from "../base/thrown.js";
import { isFatal } from "../job/errors.js";
import { decodeJson } from "../wire/decode.js";
import { encodeJson } from "../wire/encode.js";
import { Refusal } from "../wire/refusal.js";
import type { Jid } from "../wire/values.js";
import {
  JobCancelledError,
  JobDeletedError,
  JobExpiredError,
  JobFailedError,
  ResultError,
  RunNotFoundError,
} from "./errors.js";
import { pack, unpack } from "./pack.js";

const [JSON_VALUE, THROWN, VERDICT] = Buffer.from("jex");
const VERDICTS = { JobCancelledError, JobDeletedError, JobExpiredError, ResultError, RunNotFoundError };

const MAX_TEXT_LENGTH = 10_000;
const MAX_FIELDS = 20;
const MAX_CAUSES = 10;

interface StoredError {
  readonly name: string;
  readonly message: string;
  readonly stack?: string;
  readonly fields?: Record<string, unknown>;
  readonly cause?: StoredError;
  readonly isFatal?: true;
}

export const CANCELLED: Buffer = verdictEnding(new JobCancelledError("The job was cancelled"));

/** Throws a ResultError that starts with `subject`, as in "Cannot send the result of Parse". */
export function valueEnding(value: unknown, subject: string, format: "msgpack" | "json" = "msgpack"): Buffer {
  try {
    if (format === "json") return Buffer.from(`j${encodeJson(value ?? null, subject)}`);
    return pack(value);
  } catch (thrown) {
    const reason = thrown instanceof Refusal ? thrown.describe("the value") : toError(thrown).message;
    throw new ResultError(reason.startsWith(subject) ? reason : `${subject}: ${reason}`);
  }
}

export function thrownEnding(error: Error): Buffer {
  return Buffer.from(`e${JSON.stringify(store(error, MAX_CAUSES))}`);
}

export function verdictEnding({ name, message }: Error): Buffer {
  return Buffer.from(`x${JSON.stringify({ name, message })}`);
}

export function isValue(ending: Buffer): boolean {
  return ending[0] !== THROWN && ending[0] !== VERDICT;
}

/** Whether it is an error that another attempt might not meet. */
export function isMendable(ending: Buffer): boolean {
  return ending[0] === THROWN && !(JSON.parse(ending.toString("utf8", 1)) as StoredError).isFatal;
}

export function valueOf(ending: Buffer): unknown {
  return ending[0] === JSON_VALUE ? decodeJson(ending.toString("utf8", 1)) : unpack(ending);
}

export function errorOf(ending: Buffer, jid?: Jid): Error {
  const stored = JSON.parse(ending.toString("utf8", 1)) as StoredError;
  const Verdict = ending[0] === THROWN ? undefined : VERDICTS[stored.name as keyof typeof VERDICTS];
  return Object.assign(Verdict ? new Verdict(stored.message) : revive(stored), jid && { jid });
}

function store(error: Error, causesLeft: number): StoredError {
  const { name, message, stack } = summarize(error);
  const fields = Object.entries(Object.getOwnPropertyDescriptors(error))
    .filter(([, { enumerable, value }]) => enumerable && ["string", "number", "boolean"].includes(typeof value))
    .slice(0, MAX_FIELDS)
    .map(([field, { value }]) => [field, typeof value === "string" ? cut(value) : (value as unknown)]);
  const cause: unknown = Object.getOwnPropertyDescriptor(error, "cause")?.value;
  return {
    name: cut(name),
    message: cut(message),
    stack: cut(stack),
    isFatal: isFatal(error) || undefined,
    fields: Object.fromEntries(fields) as Record<string, unknown>,
    cause: cause === undefined || causesLeft === 0 ? undefined : store(toError(cause), causesLeft - 1),
  };
}

function revive({ name, message, stack, fields, cause }: StoredError): JobFailedError {
  const error = Object.assign(new JobFailedError(message, cause && { cause: revive(cause) }), fields, { name });
  if (stack) error.stack = stack;
  return error;
}

function cut(text: string): string {
  return text.slice(0, MAX_TEXT_LENGTH).toWellFormed();
}
