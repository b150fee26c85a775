import { toMilliseconds } from "../base/duration.js";
import { config } from "../client/config.js";
import type { Effect } from "../redis/effects.js";
import type { Arg } from "../redis/link.js";
import { toDead } from "../redis/moves.js";

/** The move to the dead set, which also trims that set to its limits. The defaults are Sidekiq's. */
export function bury(payload: Arg): Effect {
  const { deadTimeout = "180d", deadMaxJobs = 10_000 } = config;
  return toDead(payload, String(toMilliseconds(deadTimeout) / 1000), String(deadMaxJobs));
}
