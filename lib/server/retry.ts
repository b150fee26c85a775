/** Sidekiq's retry policy: what becomes of a job that has failed. */

import { toMilliseconds } from "../base/duration.js";
import { FatalJobError } from "../job/errors.js";
import { wireFields, type JobOptions } from "../job/options.js";
import type { Failed } from "../job/outcome.js";
import type { Run } from "../job/run.js";
import { decodeJson } from "../wire/decode.js";
import { editFields } from "../wire/edit.js";
import { recordFailure, rubyCanParse, wrapUnreadable } from "../wire/failure.js";
import type { Payload } from "../wire/payload.js";
import { timestampToken, unitOf } from "../wire/timestamps.js";
import { callHook } from "./report.js";

const DEFAULT_RETRIES = 25;

export async function decideFailure(run: Run, error: Error): Promise<Failed> {
  const now = Date.now();
  if (!rubyCanParse(run.text))
    return { kind: "dead", error, text: wrapUnreadable(Buffer.from(run.text), { error, queue: run.queue, now }).text };

  // Read again, because middleware and the handler may have changed the first copy.
  const job = decodeJson(run.text) as Payload;
  const options = run.definition?.options ?? {};
  const policy = policyOf(job, options);
  const queue = typeof policy.retry_queue === "string" && policy.retry_queue !== "" ? policy.retry_queue : run.queue;
  const { text, count, failedAt } = recordFailure(
    { job, text: run.text },
    { error, queue, backtrace: policy.backtrace, now },
  );

  const dead: Failed = { kind: "dead", error, text };
  const discard = (): Failed => ({
    kind: "discard",
    error,
    text: editFields(text, { discarded_at: timestampToken(now, unitOf(job)) }),
  });
  // A job that never got to run has not failed on its own terms, so no option of its own makes it vanish.
  const hasRun = run.startedAt !== undefined && run.definition !== undefined;
  if (policy.retry === false) return hasRun ? discard() : dead;

  const limit = Number.isInteger(policy.retry) ? (policy.retry as number) : DEFAULT_RETRIES;
  const isSpent = typeof policy.retry_for === "number" ? failedAt + policy.retry_for * 1000 < now : count >= limit;
  if (!isSpent && !(error instanceof FatalJobError)) {
    const delay = options.retryIn && (await askRetryIn(options.retryIn, count, error, text));
    if (delay === "discard") return discard();
    if (delay !== "kill") return { kind: "retry", error, text, dueAt: now + (delay ?? backoff(count)) + jitter(count) };
  }
  const verdict = options.retriesExhausted && (await tellExhausted(options.retriesExhausted, error, text));
  return hasRun && (policy.dead === false || verdict === "discard") ? discard() : dead;
}

/** The payload's fields beat the class's options, which hold where the payload is silent. */
function policyOf(job: Payload, options: JobOptions): Record<string, unknown> {
  const own = wireFields(job.class, options);
  return {
    retry: job.retry ?? own.retry,
    retry_queue: job.retry_queue ?? own.retry_queue,
    retry_for: job.retry_for ?? own.retry_for,
    dead: job.dead ?? own.dead,
    backtrace: job.backtrace ?? own.backtrace,
  };
}

function backoff(count: number): number {
  return (count ** 4 + 15) * 1000;
}

/** Whole seconds, so that jobs that failed together do not come back together. */
function jitter(count: number): number {
  return Math.floor(Math.random() * 10 * Math.max(count + 1, 1)) * 1000;
}

function askRetryIn(
  retryIn: NonNullable<JobOptions["retryIn"]>,
  count: number,
  error: Error,
  text: string,
): Promise<number | "discard" | "kill" | undefined> {
  const job = decodeJson(text) as Payload;
  const ask = async (): Promise<number | "discard" | "kill" | undefined> => {
    const answer = (await retryIn(count, error, job)) ?? undefined;
    return answer === undefined || answer === "discard" || answer === "kill" ? answer : toMilliseconds(answer);
  };
  return callHook(ask, { during: "retryIn", job });
}

function tellExhausted(
  hook: NonNullable<JobOptions["retriesExhausted"]>,
  error: Error,
  text: string,
): Promise<unknown> {
  const job = decodeJson(text) as Payload;
  return callHook(() => hook(job, error), { during: "retriesExhausted", job });
}
