/** From an outcome to the writes that commit it. */

import type { Feature } from "../job/feature.js";
import { isFailed, PUT_BACK, type Outcome } from "../job/outcome.js";
import type { Run } from "../job/run.js";
import type { Effect } from "../redis/effects.js";
import type { Claim, Settlement } from "../redis/exchange.js";
import { putBack, toRetry } from "../redis/moves.js";
import { tryDecode, type Payload } from "../wire/payload.js";
import { bury } from "./morgue.js";
import { report } from "./report.js";

export function settlementOf(
  features: readonly Feature[],
  claim: Claim,
  job: Payload | undefined,
  outcome: Outcome,
  run?: Run,
): Settlement {
  const tally = outcome.kind === "done" ? "processed" : isFailed(outcome) ? "failed" : "none";
  return { claim, tally, move: moveFor(outcome), effects: job && effectsOf(features, job, outcome, run) };
}

/** For a job that is put back without having started here. */
export function returnOf(features: readonly Feature[], claim: Claim): Settlement {
  const decoded = tryDecode(claim.bytes, claim.queue);
  return settlementOf(features, claim, decoded instanceof Error ? undefined : decoded.job, PUT_BACK);
}

/** What the features write when a job meets this outcome. */
export function effectsOf(
  features: readonly Feature[],
  job: Payload,
  outcome: Outcome,
  run?: Run,
): Effect[] | undefined {
  let all: Effect[] | undefined;
  for (const feature of features) {
    try {
      const effects = feature.effects?.(job, outcome, run);
      if (effects) (all ??= []).push(...effects);
    } catch (thrown) {
      // A payload that confuses one feature must still reach its place.
      report(thrown, { during: "settling a job", job });
    }
  }
  return all;
}

function moveFor(outcome: Outcome): Effect | undefined {
  switch (outcome.kind) {
    case "retry":
      return toRetry(outcome.text, outcome.dueAt);
    case "dead":
      return bury(outcome.text);
    case "put back":
      return putBack;
    case "parked":
      return outcome.move;
    default:
      return undefined;
  }
}
