import * as v from "valibot";
import { periodSchema, toMilliseconds, type Duration } from "../base/duration.js";
import { gather } from "../base/gather.js";
import type { Feature, OptionFeature } from "../job/feature.js";
import { isFinal, type Outcome } from "../job/outcome.js";
import type { Run } from "../job/run.js";
import { addGrace, forgetGrace, markStarted, readGrace } from "../redis/expiry/grace.js";
import { JobExpiredError } from "../results/errors.js";
import { displayName } from "../wire/display.js";
import type { Payload } from "../wire/payload.js";
import { readTimestamp } from "../wire/timestamps.js";
import type { Jid } from "../wire/values.js";

declare module "../job/options.js" {
  interface PushOptions {
    /** Drops a job that has not started this long after it was due. */
    expiresIn?: Duration;
  }
}

export const expiryOption: OptionFeature = {
  pushOptions: { expiresIn: v.optional(periodSchema) },

  pushHook({ expiresIn }, { name, perform }) {
    if (!expiresIn) return undefined;
    if (!perform) {
      throw new TypeError(
        `${name} runs elsewhere, and Ruby would run it however late, so it cannot take "expiresIn". ` +
          "If it runs in Node, give the option where it is defined.",
      );
    }
    const periodMs = toMilliseconds(expiresIn);
    return (push) => void (push.job.expires_at = ((push.dueAt ?? Date.now()) + periodMs) / 1000);
  },
};

/** Comes before the features that may keep a job waiting, so that an expired job takes no permit. */
export const dropExpired: Feature = {
  rescheduled: (job, from, to) =>
    to > from && deadlineOf(job) !== undefined ? [addGrace(job.jid, String(Math.ceil(to - from)))] : undefined,

  start({ client }) {
    const graceOf = gather((jids: Jid[]) => readGrace(client.connection, jids));
    return {
      admit: (run) =>
        isLate(run) ? graceOf(run.jid).then((graceMs) => (isLate(run, graceMs) ? expire(run) : undefined)) : undefined,
    };
  },
};

/** Comes after them, when the job is sure to start. */
export const noteStart: Feature = {
  effects(job, outcome, run) {
    const isOver = deadlineOf(job, run) !== undefined && (isFinal(outcome) || outcome.kind === "retry");
    return isOver ? [forgetGrace(job.jid)] : undefined;
  },

  start({ client }) {
    const mark = gather((jids: Jid[]) => markStarted(client.connection, jids));
    return { admit: (run) => (deadlineOf(run.payload, run) === undefined ? undefined : mark(run.jid)) };
  },
};

export function isLate(run: Run, graceMs = 0): boolean {
  const deadline = deadlineOf(run.payload, run);
  return deadline !== undefined && deadline + graceMs < Date.now();
}

export function expire(run: Run): Outcome {
  const deadline = new Date(deadlineOf(run.payload, run)!).toISOString();
  run.logger.warn({ expires_at: deadline }, "expired");
  return { kind: "dropped", error: new JobExpiredError(`${displayName(run.payload)} had not started by ${deadline}`) };
}

/** A job from Ruby has no deadline of its own, and gets its class's. One that has failed has started. */
function deadlineOf(job: Payload, run?: Run): number | undefined {
  const expiresIn = run?.definition?.options.expiresIn;
  if ((job.expires_at ?? expiresIn) === undefined || job.retry_count !== undefined) return undefined;
  if (job.expires_at !== undefined) return readTimestamp(job.expires_at);
  const enqueuedAt = readTimestamp(job.enqueued_at);
  return enqueuedAt && enqueuedAt + toMilliseconds(expiresIn!);
}
