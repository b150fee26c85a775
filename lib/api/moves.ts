/** What is written when a job is moved by hand. Features hear of it as they would from a worker. */

import { features } from "../features.js";
import { PUT_BACK } from "../job/outcome.js";
import type { Effect } from "../redis/effects.js";
import type { EntryMove } from "../redis/move-entries.js";
import { toDeadUntrimmed, toQueue, toSortedSet } from "../redis/moves.js";
import { JobDeletedError } from "../results/errors.js";
import { effectsOf } from "../server/settlement.js";
import { editFields } from "../wire/edit.js";
import { wrapUnreadable } from "../wire/failure.js";
import { DEFAULT_QUEUE, stampEnqueued, tryDecode } from "../wire/payload.js";

export class JobKilledError extends Error {
  override name = "JobKilledError";
}

/** Gives nothing for an entry that cannot make the move. */
export type Mover = (entry: Buffer) => EntryMove | undefined;

// Made once, since a stack trace for each of a million jobs would cost more than deleting them.
const DELETED = new JobDeletedError("The job was deleted");
export const KILLED = new JobKilledError("The job was moved to the dead set by hand");

export function deletionEffects(entry: Buffer, queue?: string): Effect[] | undefined {
  const decoded = tryDecode(entry, queue);
  return decoded instanceof Error ? undefined : effectsOf(features, decoded.job, { kind: "dropped", error: DELETED });
}

export const deleting: Mover = (entry) => ({ entry, effects: deletionEffects(entry) });

/** The dead set is left for the workers to trim. They know its limits, and a dashboard's defaults could be far lower. */
export const killing: Mover = (entry) => {
  const decoded = tryDecode(entry);
  if (decoded instanceof Error)
    return {
      entry,
      move: toDeadUntrimmed(wrapUnreadable(entry, { error: decoded, queue: DEFAULT_QUEUE, now: Date.now() }).text),
    };
  const { job, text } = decoded;
  return {
    entry,
    move: toDeadUntrimmed(text),
    effects: effectsOf(features, job, { kind: "dead", error: KILLED, text }),
  };
};

/** The payload stays as it is, since a debounced job and a sleeping workflow are found by theirs. */
export function rescheduling(set: string, from: number, to: number): Mover {
  return (entry) => {
    const decoded = tryDecode(entry);
    const effects =
      decoded instanceof Error ? [] : features.flatMap((feature) => feature.rescheduled?.(decoded.job, from, to) ?? []);
    return { entry, move: toSortedSet(set, String(to / 1000), entry), effects };
  };
}

export const enqueueing: Mover = (entry) => toItsQueue(entry, false);

/** A retry by hand does not use up one of the job's own. */
export const retrying: Mover = (entry) => toItsQueue(entry, true);

function toItsQueue(entry: Buffer, isRetry: boolean): EntryMove | undefined {
  const decoded = tryDecode(entry);
  if (decoded instanceof Error) return undefined;
  const { job } = decoded;
  let text = stampEnqueued(decoded, Date.now());
  if (isRetry && Number.isSafeInteger(job.retry_count))
    text = editFields(text, { retry_count: String((job.retry_count as number) - 1) });
  return { entry, move: toQueue(job.queue, text), effects: effectsOf(features, job, PUT_BACK) };
}
