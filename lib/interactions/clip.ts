/** How much of a user's text a record keeps. What does not fit is cut, since a record must never fail a request. */

import { clip } from "../base/humanize.js";
import { summarize } from "../base/thrown.js";
import type { JsonValue } from "../wire/values.js";
import type { Details, RecordedError } from "./types.js";

export const LONGEST_NAME = 200;
export const LONGEST_MESSAGE = 300;
export const LONGEST_DETAILS = 2_000;
export const LONGEST_TASK_DETAILS = 500;

export function clipName(text: string): string {
  return clip(text, LONGEST_NAME);
}

export function recordedError({ name, message }: RecordedError): RecordedError {
  return { name: clipName(name), message: clip(message, LONGEST_MESSAGE) };
}

export function errorOf(error: Error): RecordedError {
  return recordedError(summarize(error));
}

/** A copy in plain JSON. The names of the fields that were too long for it, or not JSON, are listed under `omitted`. */
export function fitDetails(details: object, longest: number): Details {
  const kept: [string, JsonValue][] = [];
  const omitted: string[] = [];
  let room = longest;
  for (const [name, value] of Object.entries(details)) {
    if (value === undefined) continue;
    const text = toJson(value);
    if (text === undefined || name.length + text.length + 4 > room) {
      omitted.push(name);
    } else {
      room -= name.length + text.length + 4;
      kept.push([name, JSON.parse(text) as JsonValue]);
    }
  }
  if (omitted.length > 0) kept.push(["omitted", clipName(omitted.join(", "))]);
  return Object.fromEntries(kept);
}

function toJson(value: unknown): string | undefined {
  try {
    return JSON.stringify(value, (_, part: unknown) => (typeof part === "bigint" ? String(part) : part));
  } catch {
    return undefined;
  }
}
