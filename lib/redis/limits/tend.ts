import type { Connection } from "../connection.js";
import { fleet } from "../keys.js";
import { script, sha1 } from "../script.js";
import { limits } from "./keys.js";
import { LANES } from "./lanes.js";

const KEEPERS_SECONDS = 600;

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

  local serves, keeper = {}, string.format('%d %s', now, worker)
  for _, queue in ipairs(queues) do
    serves[queue] = true
    local fields = {}
    for index, limit in ipairs(own) do fields[2 * index - 1], fields[2 * index] = limit .. '\\n' .. queue, keeper end
    if #own > 0 then redis.call('HSET', '${limits.keepers}', unpack(fields)) end
  end
  if #own > 0 then redis.call('EXPIRE', '${limits.keepers}', ${KEEPERS_SECONDS}) end

  local backlogs = {}
  for _, field in ipairs(redis.call('HKEYS', '${limits.waiting}')) do
    local limit, queue = string.match(field, '(.-)\\n(.*)')
    if serves[queue] then backlogs[#backlogs + 1] = { limit, unkept_for(limit, queue) or false } end
  end
  return backlogs`,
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

/** A limit with jobs that wait on one of a worker's queues. */
export interface Backlog {
  readonly limit: string;
  /** For how long no worker of that queue has had the limit. Absent while one has. */
  readonly unkeptMs: number | undefined;
}

/** Records which limits a worker keeps, does its chores, and frees the lingering permits of workers that are gone. */
export async function tend(
  connection: Connection,
  { identity, queues, own }: Keeper,
  chores: Chores,
): Promise<Backlog[]> {
  const strays = chores.strays.map(({ queue, bytes }) => [limits.arrivals(queue), sha1(bytes)]);
  const request = JSON.stringify([identity, queues, own, chores.returned, strays]);
  const backlogs = await connection.run<[string, number | null][]>(TEND, [request]);
  return backlogs.map(([limit, unkeptMs]) => ({ limit, unkeptMs: unkeptMs ?? undefined }));
}
