import { isUtf8 } from "node:buffer";
import { wrappedName } from "./active-job.js";
import { decodeJson } from "./decode.js";
import { editFields } from "./edit.js";
import { encodeJson } from "./encode.js";
import { newJid } from "./jid.js";
import { readTimestamp, timestampToken, unitOf, type TimeUnit } from "./timestamps.js";
import type { Jid } from "./values.js";

/** A job in Sidekiq's format. Any key beyond Sidekiq's own belongs to some middleware. */
export interface Payload {
  class: string;
  args: unknown[];
  jid: Jid;
  queue: string;
  [field: string]: unknown;
}

/** A payload, with the text it was read from. Every later change is made to that text. */
export interface Decoded {
  readonly job: Payload;
  readonly text: string;
}

export class UnreadablePayloadError extends Error {
  override name = "UnreadablePayloadError";
}

export const DEFAULT_QUEUE = "default";

/** A payload without a jid is given one, and one without a queue takes `fallbackQueue`. */
export function decodePayload(bytes: Buffer, fallbackQueue: string = DEFAULT_QUEUE): Decoded {
  let text = bytes.toString();
  if (text.includes("\uFFFD") && !isUtf8(bytes)) throw new UnreadablePayloadError("The payload is not valid UTF-8");

  let job: Partial<Payload> | null;
  try {
    job = decodeJson(text) as Partial<Payload> | null;
  } catch {
    // The parser's own message quotes the payload, and args do not belong in logs.
    throw new UnreadablePayloadError("The payload is not valid JSON");
  }
  if (typeof job?.class !== "string" || job.class === "" || !Array.isArray(job.args)) {
    throw new UnreadablePayloadError(
      'The payload is not a job, which is an object with a "class" name and an "args" array',
    );
  }
  if (typeof job.jid !== "string") text = editFields(text, { jid: JSON.stringify((job.jid = newJid())) });
  if (typeof job.queue !== "string" || job.queue === "")
    text = editFields(text, { queue: JSON.stringify((job.queue = fallbackQueue)) });
  return { job: job as Payload, text };
}

export function tryDecode(bytes: Buffer, queue?: string): Decoded | Error {
  try {
    return decodePayload(bytes, queue);
  } catch (error) {
    return error as Error;
  }
}

let latest = { now: 0, unit: "seconds", scheduled: "", queued: "" };

/** The text of a new job. A scheduled one gets its `enqueued_at` when it is promoted. */
export function encodePayload(job: Payload, now: number, unit: TimeUnit, isScheduled: boolean): string {
  const text = encodeJson(job, () => `Cannot enqueue ${wrappedName(job) ?? job.class}`);
  if (job.created_at !== undefined || job.enqueued_at !== undefined || job.at !== undefined) {
    return editFields(text, {
      at: undefined,
      created_at: timestampToken(readTimestamp(job.created_at) ?? now, unit),
      enqueued_at: isScheduled ? undefined : timestampToken(now, unit),
    });
  }
  if (latest.now !== now || latest.unit !== unit) {
    const token = timestampToken(now, unit);
    latest = {
      now,
      unit,
      scheduled: `,"created_at":${token}}`,
      queued: `,"created_at":${token},"enqueued_at":${token}}`,
    };
  }
  return text.slice(0, -1) + (isScheduled ? latest.scheduled : latest.queued);
}

/** The text of a job as it enters its queue from a sorted set. */
export function stampEnqueued({ job, text }: Decoded, now: number): string {
  return editFields(text, { at: undefined, enqueued_at: timestampToken(now, unitOf(job)) });
}
