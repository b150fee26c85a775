/** What a failed job's payload holds, in the forms that Ruby's scheduler and Web UI can read. */

import { isUtf8 } from "node:buffer";
import { deflateSync } from "node:zlib";
import { summarize, type ErrorSummary } from "../base/thrown.js";
import { editFields, fieldToken } from "./edit.js";
import { newJid } from "./jid.js";
import type { Decoded, Payload } from "./payload.js";
import { readTimestamp, timestampToken, unitOf } from "./timestamps.js";

const MAX_MESSAGE_LENGTH = 10_000;
const TIMESTAMPS = ["created_at", "enqueued_at", "failed_at", "retried_at"];

const UNREADABLE_CLASS = "TsSidekiq::UnreadablePayload";

export interface Failure {
  readonly error: Error;
  /** Where a retry will run. */
  readonly queue: string;
  readonly backtrace: unknown;
  readonly now: number;
}

/** The payload after one more failure, with its `retry_count` and the time of its first failure. */
export function recordFailure(decoded: Decoded, failure: Failure): { text: string; count: number; failedAt: number } {
  const { job } = decoded;
  const summary = summarize(failure.error);
  const isFirst = !Number.isSafeInteger(job.retry_count);
  const count = isFirst ? 0 : (job.retry_count as number) + 1;
  const failedAt = isFirst ? failure.now : (readTimestamp(job.failed_at) ?? failure.now);

  const edits = repairs(decoded);
  if (job.queue !== failure.queue) edits.queue = JSON.stringify(failure.queue);
  edits.error_message = textToken(summary.message);
  edits.error_class = textToken(withoutMarkup(summary.name));
  if (isFirst || readTimestamp(job.failed_at) === undefined) edits.failed_at = timestampToken(failedAt, unitOf(job));
  if (!isFirst) edits.retried_at = timestampToken(failure.now, unitOf(job));
  edits.retry_count = String(count);
  if (failure.backtrace) edits.error_backtrace = backtraceToken(summary, failure.backtrace);
  return { text: editFields(decoded.text, edits), count, failedAt };
}

/** One field of the wrong type would break a page of Ruby's Web UI for everyone. */
function repairs({ job, text }: Decoded): Record<string, string | undefined> {
  const edits: Record<string, string | undefined> = {};
  for (const field of TIMESTAMPS) {
    if (job[field] === undefined) continue;
    const epochMs = readTimestamp(job[field]);
    if (typeof job[field] === "number" && epochMs !== undefined) continue;
    edits[field] = epochMs === undefined ? undefined : timestampToken(epochMs, unitOf(job));
  }
  if (job.tags !== undefined && !Array.isArray(job.tags))
    edits.tags = job.tags === null ? undefined : `[${fieldToken(text, "tags")}]`;
  // A backtrace belongs to the failure before this one, whatever its form.
  if (job.error_backtrace !== undefined) edits.error_backtrace = undefined;
  // Ruby's scheduler would pop the job and then refuse it, or schedule it again.
  if (job.at !== undefined) edits.at = undefined;
  if (job.retry_for !== undefined && !isRetryFor(job.retry_for)) edits.retry_for = undefined;
  return edits;
}

/** Whether Sidekiq takes this for a `retry_for`: seconds, and too few to be a timestamp. */
export function isRetryFor(value: unknown): value is number {
  return typeof value === "number" && value <= 1e9;
}

function textToken(text: string): string {
  return JSON.stringify(text.slice(0, MAX_MESSAGE_LENGTH).toWellFormed());
}

/** Sidekiq 6 writes an error's class and its backtrace into its pages unescaped. */
function withoutMarkup(text: string): string {
  return text.includes("<") ? text.replaceAll("<", "‹").replaceAll(">", "›") : text;
}

function backtraceToken({ message, stack }: ErrorSummary, wanted: unknown): string {
  // The stack begins with the message, which may have lines that look like frames.
  const lines = stack
    .replace(message, "")
    .split("\n")
    .filter((line) => /^\s+at /.test(line))
    .slice(0, typeof wanted === "number" ? wanted : undefined)
    .map((line) => withoutMarkup(line.trim().slice("at ".length).toWellFormed()));
  return JSON.stringify(deflateSync(JSON.stringify(lines)).toString("base64"));
}

/** A well-formed dead job whose one argument holds bytes that are not a job: as text, or in base64 if they are not text. */
export function wrapUnreadable(bytes: Buffer, failure: Omit<Failure, "backtrace">): Decoded {
  const encoding = isUtf8(bytes) ? "utf8" : "base64";
  const job: Payload = {
    class: UNREADABLE_CLASS,
    args: [bytes.toString(encoding)],
    encoding,
    jid: newJid(),
    queue: failure.queue,
    retry: 0,
  };
  const stamp = timestampToken(failure.now, "seconds");
  const fresh = editFields(JSON.stringify(job), { created_at: stamp, enqueued_at: stamp });
  const { text } = recordFailure({ job, text: fresh }, { ...failure, backtrace: false });
  return { job: JSON.parse(text) as Payload, text };
}
