import type { Connection } from "../connection.js";
import { fleet } from "../keys.js";
import { script, sha1 } from "../script.js";
import { limits } from "./keys.js";
import { LANES } from "./lanes.js";

const TEND = script(
  "moves",
  `local queues, returned, strays = unpack(cjson.decode(ARGV[1]))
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

  for _, queue in ipairs(queues) do
    if redis.call('EXISTS', '${limits.due("")}' .. queue) == 1 then return 1 end
  end
  return 0`,
);

export interface Chores {
  /** The claims whose permits were kept for handlers that have now returned. */
  readonly returned: string[];
  /** Jobs that got a ticket, but are not going to a line. */
  readonly strays: { readonly queue: string; readonly bytes: Buffer }[];
}

/** Does a worker's chores, frees the kept permits of workers that are gone, and says whether these queues have lines. */
export async function tend(connection: Connection, queues: readonly string[], chores: Chores): Promise<boolean> {
  const strays = chores.strays.map(({ queue, bytes }) => [limits.arrivals(queue), sha1(bytes)]);
  return (await connection.run(TEND, [JSON.stringify([queues, chores.returned, strays])])) === 1;
}
