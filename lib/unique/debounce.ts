import * as v from "valibot";
import { periodSchema, toMilliseconds, type Duration } from "../base/duration.js";
import { functionSchema, optionsSchema } from "../base/validate.js";
import type { Push } from "../client/push.js";
import type { OptionFeature } from "../job/feature.js";
import { joinBurst, openBurst } from "../redis/unique/burst.js";
import { displayName } from "../wire/display.js";
import { encodeJson } from "../wire/encode.js";
import type { Payload } from "../wire/payload.js";
import { keyOf, type KeyFunction } from "./key.js";

export interface Debounce {
  /** The job runs once there has been no push for this long. */
  for: Duration;
  /** Without one, only pushes with the same queue and arguments make a burst. */
  key?: KeyFunction;
  /** The longest that a burst may put its job off, from its first push. By default there is no limit. */
  maxWait?: Duration;
}

declare module "../job/options.js" {
  interface PushOptions {
    /** Turns a burst of pushes into one job, with the last one's arguments. `false` pushes at once. */
    debounce?: Duration | Debounce | false;
  }
}

declare module "../client/push.js" {
  interface Push {
    /** The burst that it joins or begins. */
    burst?: { readonly key: string; readonly slackMs: number | undefined };
  }
}

/** A burst is one job, which belongs to the push that began it. Everything else comes from the last push. */
export const IDENTITY_FIELDS = ["jid", "request_id", "parent_jid", "log_context", "interaction"];

const debounceSchema = optionsSchema({
  for: periodSchema,
  key: v.optional(functionSchema()),
  maxWait: v.optional(periodSchema),
});

export const debounceOption: OptionFeature = {
  pushOptions: {
    debounce: v.optional(
      v.lazy((given) => (typeof given === "object" ? debounceSchema : given === false ? v.boolean() : periodSchema)),
    ),
  },

  conflict({ debounce }) {
    const isBackwards = debounce && (termsOf(debounce).slackMs ?? 0) < 0;
    return isBackwards ? '"debounce.maxWait" must be at least as long as "debounce.for"' : undefined;
  },

  pushHook({ debounce }) {
    if (!debounce) return undefined;
    const { quietMs, slackMs, key } = termsOf(debounce);
    return (push) => putOff(push, quietMs, { key: keyOf(push, key), slackMs });
  },
};

function termsOf(debounce: Duration | Debounce): { quietMs: number; slackMs?: number; key?: KeyFunction } {
  const { for: quiet, maxWait, key }: Debounce = typeof debounce === "string" ? { for: debounce } : debounce;
  const quietMs = toMilliseconds(quiet);
  return { quietMs, slackMs: maxWait && toMilliseconds(maxWait) - quietMs, key };
}

function putOff(push: Push, quietMs: number, burst: NonNullable<Push["burst"]>): void {
  const { job, commits } = push;
  const now = Date.now();
  const delayMs = Math.max(quietMs, (push.dueAt ?? now) - now);
  push.dueAt = now + delayMs;
  push.burst = burst;
  push.takesStandIn = true;
  const ttl = String((job.result_ttl as number | undefined) ?? "");
  commits.guards.push(joinBurst(burst.key, String(delayMs), gatherIdentity(job), displayName(job), ttl));
  commits.pushed.push(openBurst(String(burst.slackMs ?? "")));
}

/** Moves those fields side by side, so that Redis can swap them without decoding the payload, and gives their text. */
function gatherIdentity(job: Payload): string {
  const identity = Object.fromEntries(IDENTITY_FIELDS.map((name) => [name, job[name]]));
  for (const name of IDENTITY_FIELDS) delete job[name];
  Object.assign(job, identity);
  return encodeJson(identity, `Cannot enqueue ${job.class}`).slice(1, -1);
}
