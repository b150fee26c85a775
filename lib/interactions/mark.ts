/** What a payload carries of the interaction that it belongs to. */

import { newJid } from "../wire/jid.js";
import type { Payload } from "../wire/payload.js";
import type { Interaction } from "./types.js";

export interface Mark {
  readonly key: string;
  readonly name: string;
  readonly user?: string;
  /** Only where it differs from the payload's `request_id`. */
  readonly id?: string;
  /** The keys of the interactions around this one, outermost first. */
  readonly within?: readonly string[];
}

/** A job is listed under this many of the interactions around it: the outermost, and the nearest. */
export const MOST_NESTED = 4;

const TIME_DIGITS = 11;
let made = 0;

/** 24 hex digits: the time, a counter that orders those of one millisecond, and a random part. */
export function newKey(startedAt: Date): string {
  return keyAt(startedAt) + (made++ % 0x1000).toString(16).padStart(3, "0") + newJid().slice(-10);
}

/** The start of every key that is made at this time. */
export function keyAt(time: Date): string {
  return Math.max(0, time.getTime()).toString(16).padStart(TIME_DIGITS, "0");
}

export function timeOf(key: string): Date {
  return new Date(Number.parseInt(key.slice(0, TIME_DIGITS), 16));
}

export function isKey(value: unknown): value is string {
  return typeof value === "string" && /^[\da-f]{24}$/.test(value);
}

/** Anyone can write a payload, and a key becomes part of a name in Redis. */
export function markOf(job: Readonly<Payload>): Mark | undefined {
  const mark = job.interaction as Partial<Mark> | null | undefined;
  if (!mark || !isKey(mark.key) || typeof mark.name !== "string") return undefined;
  const { within } = mark;
  const isSound = within === undefined || (Array.isArray(within) && within.length < MOST_NESTED && within.every(isKey));
  return isSound ? (mark as Mark) : undefined;
}

/** The interactions that list a job with this mark. */
export function keysOf({ key, within }: Mark): readonly string[] {
  return within ? [...within, key] : [key];
}

export function interactionOf({ key, name, user, id }: Mark, requestId: unknown): Interaction {
  return { id: String(id ?? requestId), key, name, user, startedAt: timeOf(key), details: {} };
}
