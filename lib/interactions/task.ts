/** What a push or an outcome says about a task. */

import type { Push } from "../client/push.js";
import type { Outcome } from "../job/outcome.js";
import type { Run } from "../job/run.js";
import { displayName } from "../wire/display.js";
import type { Payload } from "../wire/payload.js";
import { readTimestamp } from "../wire/timestamps.js";
import { clipName, errorOf, fitDetails, LONGEST_TASK_DETAILS, recordedError } from "./clip.js";
import { settings } from "./settings.js";
import { tolerate } from "./tolerate.js";
import type { Details, RecordedError, TaskOrigin, TaskProgress, TaskState } from "./types.js";

export const NO_PROGRESS: TaskProgress = {
  attempts: 0,
  startedAt: undefined,
  finishedAt: undefined,
  durationMs: undefined,
  retryAt: undefined,
  error: undefined,
};

export const STATE_AFTER: Record<Outcome["kind"], TaskState> = {
  done: "done",
  retry: "retrying",
  dead: "dead",
  discard: "discarded",
  dropped: "dropped",
  parked: "waiting",
  "put back": "queued",
};

export function stateAtPush({ dueAt }: Push): TaskState {
  return dueAt === undefined ? "queued" : "scheduled";
}

export function originOf(job: Readonly<Payload>, now: number, dueAt?: number): TaskOrigin {
  return {
    name: clipName(displayName(job)),
    queue: job.queue,
    parentJid: typeof job.parent_jid === "string" ? clipName(job.parent_jid) : undefined,
    enqueuedAt: new Date(readTimestamp(job.created_at) ?? now),
    dueAt: dueAt === undefined ? undefined : new Date(dueAt),
    details: settings.taskDetails && detailsOf(job),
  };
}

function detailsOf(job: Readonly<Payload>): Details | undefined {
  return tolerate(() => {
    const details = settings.taskDetails?.(job);
    return details && fitDetails(details, LONGEST_TASK_DETAILS);
  });
}

/** Without an outcome the run is under way. Gives undefined if there is nothing to add to what is known. */
export function progressOf(job: Readonly<Payload>, outcome?: Outcome, run?: Run): TaskProgress | undefined {
  const error = outcome && "error" in outcome ? errorOf(outcome.error) : undefined;
  const retryAt = outcome?.kind === "retry" ? new Date(outcome.dueAt) : undefined;
  if (run?.startedAt === undefined) {
    const attempts = typeof job.retry_count === "number" ? job.retry_count + 1 : 0;
    return error && { ...NO_PROGRESS, attempts, retryAt, error };
  }
  const now = Date.now();
  const elapsed = performance.now() - run.startedAt;
  return {
    attempts: run.attempt,
    startedAt: new Date(now - Math.round(elapsed)),
    finishedAt: outcome && new Date(now),
    durationMs: outcome && Math.round(elapsed),
    retryAt,
    error: error ?? lastError(job),
  };
}

function lastError({ error_class: name, error_message: message }: Readonly<Payload>): RecordedError | undefined {
  return typeof name === "string" && typeof message === "string" ? recordedError({ name, message }) : undefined;
}
