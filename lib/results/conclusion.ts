import type { Outcome } from "../job/outcome.js";
import type { Run } from "../job/run.js";
import { logger } from "../logging/logger.js";
import type { State } from "../redis/results/record.js";
import type { Payload } from "../wire/payload.js";
import { thrownEnding, valueEnding, verdictEnding } from "./ending.js";
import { JobCancelledError, ResultError } from "./errors.js";
import { ON_DEMAND, resultTtlOf } from "./mark.js";

export interface Conclusion {
  readonly state: State;
  readonly ending: Buffer;
}

/** What the waiters are told of a job with this outcome, or undefined if it is going to run again. */
export function conclusionOf(job: Payload, outcome: Outcome, run?: Run): Conclusion | undefined {
  switch (outcome.kind) {
    case "done":
      return finished(job, outcome.value, run);
    case "dead":
    case "discard":
      return { state: "failed", ending: thrownEnding(outcome.error) };
    case "dropped":
      return {
        state: outcome.error instanceof JobCancelledError ? "cancelled" : "failed",
        ending: verdictEnding(outcome.error),
      };
    default:
      return undefined;
  }
}

/** The work is done either way, so a value that cannot be sent fails the wait and not the job. */
function finished(job: Payload, value: unknown, run?: Run): Conclusion {
  if (value instanceof ResultError) return { state: "failed", ending: verdictEnding(value) };
  const format = job.result_format === "json" ? "json" : "msgpack";
  try {
    return { state: "done", ending: valueEnding(value, `Cannot send the result of ${job.class}`, format) };
  } catch (error) {
    // Most likely nobody waits for such a job, and then what it returns is its own business.
    const level = resultTtlOf(job, run) === ON_DEMAND ? "debug" : "error";
    (run?.logger ?? logger)[level]({ err: error }, "the job finished, but its result cannot be sent");
    return { state: "failed", ending: verdictEnding(error as ResultError) };
  }
}
