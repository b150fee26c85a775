/** Sidekiq's retry policy: what becomes of a job that has failed. */

import { toMilliseconds } from "../base/duration.js";
import { config } from "../client/config.js";
import { isFatal } from "../job/errors.js";
import type { JobOptions } from "../job/options.js";
import type { Failed } from "../job/outcome.js";
import type { Run } from "../job/run.js";
import { decodeJson } from "../wire/decode.js";
import { editFields } from "../wire/edit.js";
import { isRetryFor, recordFailure, wrapUnreadable } from "../wire/failure.js";
import type { Payload } from "../wire/payload.js";
import { suitsRuby } from "../wire/suits-ruby.js";
import { timestampToken, unitOf } from "../wire/timestamps.js";
import { callHook } from "./report.js";

const DEFAULT_RETRIES = 25;

export async function decideFailure(run: Run, error: Error): Promise<Failed> {
  const now = Date.now();
  // Read again, because middleware and the handler may have changed the first copy. Only failures pay for that.
  const job = decodeJson(run.text) as Payload;
  const fetched = { job, text: run.text };
  if (!suitsRuby(fetched)) {
    const { text } = wrapUnreadable(Buffer.from(run.text), { error, queue: run.queue, now });
    return { kind: "dead", error, text };
  }

  const options = run.definition?.options ?? {};
  const policy = policyOf(job, options);
  const queue = policy.queue ?? run.queue;
  const { text, count, failedAt } = recordFailure(fetched, { error, queue, backtrace: policy.backtrace, now });

  // A job that never got to run has not failed on its own terms, so no option of its own makes it vanish.
  const hasRun = run.startedAt !== undefined && run.definition !== undefined;
  const die = (isKept: boolean): Failed =>
    isKept || !hasRun
      ? { kind: "dead", error, text }
      : { kind: "discard", error, text: editFields(text, { discarded_at: timestampToken(now, unitOf(job)) }) };
  if (policy.retries === false) return die(false);

  const isSpent = policy.retryForMs === undefined ? count >= policy.retries : failedAt + policy.retryForMs < now;
  if (!isSpent && !isFatal(error)) {
    const delay = options.retryIn && (await askRetryIn(options.retryIn, count, error, text));
    if (delay === "discard") return die(false);
    if (delay !== "kill") return { kind: "retry", error, text, dueAt: now + (delay ?? backoff(count)) + jitter(count) };
  }
  const verdict = options.retriesExhausted && (await tellExhausted(options.retriesExhausted, error, text));
  return die(policy.isKept && verdict !== "discard");
}

interface Policy {
  readonly retries: number | false;
  readonly retryForMs: number | undefined;
  readonly queue: string | undefined;
  readonly isKept: boolean;
  readonly backtrace: unknown;
}

/** The payload's fields beat the class's options, which hold where the payload is silent. */
function policyOf(job: Payload, options: JobOptions): Policy {
  const retry = job.retry ?? options.retry;
  const { retry_for: seconds, retry_queue: queue } = job;
  return {
    retries: retry === false || Number.isInteger(retry) ? (retry as number) : (config.maxRetries ?? DEFAULT_RETRIES),
    retryForMs: isRetryFor(seconds) ? seconds * 1000 : options.retryFor && toMilliseconds(options.retryFor),
    queue: typeof queue === "string" && queue !== "" ? queue : options.retryQueue,
    isKept: (job.dead ?? options.dead) !== false,
    backtrace: job.backtrace ?? options.backtrace,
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
