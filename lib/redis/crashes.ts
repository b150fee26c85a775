/** Crashes are counted beside a payload and not in it, so that a recovered job is unchanged. */

import type { Connection } from "./connection.js";
import { defineEffect, type Effect } from "./effects.js";
import type { Claim } from "./exchange.js";
import { fleet } from "./keys.js";
import { script } from "./script.js";

const KEEP_SECONDS = 24 * 60 * 60;

/** Counts are left behind by jobs that Ruby went on to run. Forgetting all of them only delays a verdict. */
const MOST_ENTRIES = 100_000;

const SET_COUNT = `
local function set_count(digest, count)
  if redis.call('HLEN', '${fleet.crashes}') >= ${MOST_ENTRIES} then redis.call('UNLINK', '${fleet.crashes}') end
  redis.call('HSET', '${fleet.crashes}', digest, count)
  redis.call('EXPIRE', '${fleet.crashes}', ${KEEP_SECONDS})
end`;

const setCount = defineEffect<[count: string]>("count", `${SET_COUNT} set_count(redis.sha1hex(job.payload), count)`);

export function countCrashes(count: number): Effect {
  return setCount(String(count));
}

export const forgetCrashes: Effect = defineEffect(
  "",
  `redis.call('HDEL', '${fleet.crashes}', redis.sha1hex(job.payload))`,
)();

const RECORD = script(
  "moves",
  `local in_flight, slot, count = unpack(ARGV)
  ${SET_COUNT}
  local payload = redis.call('HGET', in_flight, slot)
  if payload then set_count(redis.sha1hex(payload), count) end`,
);

/** Sets the count of a job, provided that the worker still holds it. */
export async function recordCrashes(
  connection: Connection,
  identity: string,
  claim: Claim,
  count: number,
): Promise<void> {
  await connection.run(RECORD, [fleet.inFlight(identity), claim.slot, String(count)]);
}
