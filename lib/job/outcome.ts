import type { Effect } from "../redis/effects.js";

/** How a job's stay in a worker ends. It is data, so that it can be kept until Redis has taken it. */
export type Outcome =
  | { readonly kind: "done"; readonly value?: unknown }
  /** It failed, and `text` goes to the retry set. */
  | { readonly kind: "retry"; readonly error: Error; readonly text: string; readonly dueAt: number }
  /** It failed for the last time, and `text` goes to the dead set. */
  | { readonly kind: "dead"; readonly error: Error; readonly text: string }
  /** It failed for the last time, and its options say not to keep it. */
  | { readonly kind: "discard"; readonly error: Error; readonly text: string }
  /** It goes back to the front of its queue, unchanged and with nothing counted. */
  | { readonly kind: "put back" }
  /** It is not to run at all, as when it was cancelled. `error` says why, but nothing failed. */
  | { readonly kind: "dropped"; readonly error: Error }
  /** A feature keeps it for later, and `move` puts it in that feature's place. */
  | { readonly kind: "parked"; readonly move: Effect };

export type Failed = Extract<Outcome, { kind: "retry" | "dead" | "discard" }>;

export const PUT_BACK: Outcome = { kind: "put back" };

export function isFailed(outcome: Outcome): outcome is Failed {
  return outcome.kind === "retry" || outcome.kind === "dead" || outcome.kind === "discard";
}

/** Whether the job will never run again by itself. */
export function isFinal({ kind }: Outcome): boolean {
  return kind === "done" || kind === "dead" || kind === "discard" || kind === "dropped";
}
