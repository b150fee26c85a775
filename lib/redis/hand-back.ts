import type { Connection } from "./connection.js";
import type { Effect } from "./effects.js";
import { fleet, sidekiq } from "./keys.js";
import { NOW_MS, script } from "./script.js";

const HAND_BACK = `local in_flight, from, to = ARGV[1], tonumber(ARGV[2]), tonumber(ARGV[3])
  local claims = {}
  for _, slot in ipairs(redis.call('HKEYS', in_flight)) do
    local number, queue = string.match(slot, '^(%d+):(.*)')
    number = tonumber(number)
    if number and number >= from and number < to then claims[#claims + 1] = { number, queue, slot } end
  end
  table.sort(claims, function(one, other) return one[1] > other[1] end)
  for _, claim in ipairs(claims) do
    local job = { queue = claim[2], payload = redis.call('HGET', in_flight, claim[3]) }
    redis.call('RPUSH', '${sidekiq.queue("")}' .. job.queue, job.payload)
    redis.call('HDEL', in_flight, claim[3])
    for _, effect in ipairs(effects) do pcall(effect, job) end
  end`;

/** Slot numbers, from the first up to but not including the second. */
export type SlotRange = readonly [from: number, to: number];

/**
 * Puts the jobs in these slots back at the front of their queues, in their order. It needs no turn: whoever else may
 * settle these slots also puts them back, and only one can find them there. The effects take no arguments, and go
 * without a `Carrier`, which would load the logger into the lease thread.
 */
export async function handBack(
  connection: Connection,
  identity: string,
  [from, to]: SlotRange,
  effects: readonly Effect[] = [],
): Promise<void> {
  const lua = `${NOW_MS}\nlocal effects = { ${effects.map(({ routine }) => routine.lua).join(", ")} }\n${HAND_BACK}`;
  await connection.run(script("moves", lua), [fleet.inFlight(identity), String(from), String(to)]);
}
