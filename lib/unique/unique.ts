import * as v from "valibot";
import { periodSchema, toMilliseconds, type Duration } from "../base/duration.js";
import { gather } from "../base/gather.js";
import { functionSchema, optionsSchema } from "../base/validate.js";
import type { Push } from "../client/push.js";
import type { Feature, OptionFeature } from "../job/feature.js";
import { isFinal, type Outcome } from "../job/outcome.js";
import { extendLock, lockGuard, releaseLock, releaseLocks, sharingLockGuard } from "../redis/unique/lock.js";
import { displayName } from "../wire/display.js";
import type { Jid } from "../wire/values.js";
import { keyOf, type KeyFunction } from "./key.js";

export interface Unique {
  /** The lock lapses this long after the job is due, whatever has become of the job. */
  for: Duration;
  /**
   * When the lock is released before that: when the job has succeeded (the default), as it starts, or, with
   * "expired", only if it dies or is deleted.
   */
  until?: "success" | "start" | "expired";
  key?: KeyFunction;
}

declare module "../job/options.js" {
  interface PushOptions {
    /** Stops a push while the same job is waiting or running. `false` lets one through. */
    unique?: Unique | false;
  }
}

declare module "../client/push.js" {
  interface Push {
    /** For how many milliseconds it takes the lock named in its payload. */
    lockMs?: number;
  }
}

const uniqueSchema = optionsSchema({
  for: periodSchema,
  until: v.optional(v.picklist(["success", "start", "expired"])),
  key: v.optional(functionSchema()),
});

const notAnObject = v.literal(false, 'must be an object such as { for: "10m" }, or false');

export const uniqueOption: OptionFeature = {
  pushOptions: { unique: v.optional(v.lazy((given) => (typeof given === "object" ? uniqueSchema : notAnObject))) },

  conflict: ({ unique, debounce }) =>
    unique && debounce
      ? '"unique" keeps the first of several pushes and "debounce" the last, so they cannot be combined. Choose one.'
      : undefined,

  pushHook({ unique }, { name, perform }) {
    if (!unique) return undefined;
    const { until = "success", key } = unique;
    if (!perform && until !== "expired") {
      throw new TypeError(
        `${name} runs elsewhere, and Ruby would not release a lock held until "${until}". ` +
          `To push it at most once in each period, use unique: { for: "${unique.for}", until: "expired" }.`,
      );
    }
    const periodMs = toMilliseconds(unique.for);
    return (push) => lock(push, keyOf(push, key), until, periodMs);
  },
};

function lock(push: Push, digest: string, until: Unique["until"], periodMs: number): void {
  const { job, commits, dueAt } = push;
  job.unique_key = digest;
  job.unique_release = until;
  push.lockMs = Math.ceil(periodMs + (dueAt === undefined ? 0 : Math.max(0, dueAt - Date.now())));

  // A lock that outlasts its job cannot promise a result to those who come late.
  const canShare = until !== "expired";
  const ttl = job.result_ttl as number | undefined;
  if (canShare && ttl === undefined) job.result_on_demand = true;
  const lockMs = String(push.lockMs);
  commits.guards.push(
    canShare && ttl ? sharingLockGuard(digest, lockMs, displayName(job), String(ttl)) : lockGuard(digest, lockMs),
  );
}

export const uniqueness: Feature = {
  effects({ unique_key: digest, unique_release: until, jid }, outcome) {
    return typeof digest === "string" && releases(outcome, until) ? [releaseLock(digest, jid)] : undefined;
  },

  rescheduled: ({ unique_key: digest, jid }, from, to) =>
    typeof digest === "string" && to > from ? [extendLock(digest, jid, String(Math.ceil(to - from)))] : undefined,

  start({ client }) {
    const release = gather((locks: (readonly [string, Jid])[]) => releaseLocks(client.connection, locks));
    return {
      // The handler waits for the release: a push from now on may bring news that this run is too early to see.
      admit: ({ payload: { unique_key: digest, unique_release: until, jid }, definition }) =>
        until === "start" && typeof digest === "string" && definition ? release([digest, jid]) : undefined,
    };
  },
};

function releases(outcome: Outcome, until: unknown): boolean {
  return isFinal(outcome) && !(outcome.kind === "done" && until === "expired");
}
