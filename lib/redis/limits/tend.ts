import type { Connection } from "../connection.js";
import { fleet } from "../keys.js";
import { script, sha1 } from "../script.js";
import { limits } from "./keys.js";
import { LANES } from "./lanes.js";

/** Every keeper writes its fields again within a second, so this only clears out the limits of past deploys. */
const KEEPERS_SECONDS = 7 * 24 * 60 * 60;

const TEND = script(
  "moves",
  `local worker, queues, own, returned, strays = unpack(cjson.decode(ARGV[1]))
  ${LANES}
  local function free(claim)
    redis.call('HDEL', '${limits.lingering}', claim)
    local lane = take_permit(claim)
    if lane then save_and_wake(lane) end
  end

  for _, claim in ipairs(returned) do free(claim) end
  local lingering = redis.call('HGETALL', '${limits.lingering}')
  for index = 1, #lingering, 2 do
    if not redis.call('ZSCORE', '${fleet.leases}', lingering[index + 1]) then free(lingering[index]) end
  end
  for _, stray in ipairs(strays) do redis.call('ZREM', unpack(stray)) end

  local dues, kept = {}, {}
  for index, queue in ipairs(queues) do
    dues[index] = '${limits.due("")}' .. queue
    for _, limit in ipairs(own) do kept[#kept + 1], kept[#kept + 2] = limit .. '\\n' .. queue, worker end
  end
  for first = 1, #kept, 2000 do redis.call('HSET', '${limits.keepers}', unpack(kept, first, math.min(first + 1999, #kept))) end
  if #kept > 0 then redis.call('EXPIRE', '${limits.keepers}', ${KEEPERS_SECONDS}, 'NX') end
  return redis.call('EXISTS', unpack(dues))`,
);

export interface Chores {
  /** The claims whose permits were kept for handlers that have now returned. */
  readonly returned: string[];
  /** Jobs that got a ticket, but are not going to a line. */
  readonly strays: { readonly queue: string; readonly bytes: Buffer }[];
}

export interface Keeper {
  readonly identity: string;
  readonly queues: readonly string[];
  /** The names of its limits. */
  readonly own: readonly string[];
}

/**
 * Records which limits a worker keeps, does its chores, and frees the lingering permits of workers that are gone.
 * Says whether any of its queues has a line.
 */
export async function tend(
  connection: Connection,
  { identity, queues, own }: Keeper,
  chores: Chores,
): Promise<boolean> {
  const strays = chores.strays.map(({ queue, bytes }) => [limits.arrivals(queue), sha1(bytes)]);
  return (await connection.run<number>(TEND, [JSON.stringify([identity, queues, own, chores.returned, strays])])) > 0;
}
