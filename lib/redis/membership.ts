/**
 * Joining and leaving the fleet of Node workers. Ruby prunes Sidekiq's `processes` set on its own, so who holds
 * which jobs is kept apart from it.
 *
 * An in-flight hash has a field `turn`, which every exchange must name and then changes. Whoever sets it anew owns
 * the hash from then on. That one check turns away a worker that was given up, a request that arrives late, and a
 * Redis that has gone back in time after a failover.
 *
 * A turn is spelled `holder/tenure/count`. A new tenure begins when a join finds the hash not as its owner left it,
 * so the owner learns of that even if the reply that first said so was lost.
 */

import type { Connection } from "./connection.js";
import type { Claim } from "./exchange.js";
import { heartbeatArgs } from "./heartbeat.js";
import { fleet, sidekiq } from "./keys.js";
import { NOW_MS, script } from "./script.js";

/** What a worker serves. */
export interface Member {
  readonly queues: readonly string[];
  readonly classes: readonly string[];
}

export interface Joiner extends Member {
  /** Others judge its silence by this. */
  readonly leaseMs: number;
}

export function turnName(holder: string, tenure: string, count: number): string {
  return `${holder}/${tenure}/${count}`;
}

/** The field of the members hash that says when it came to be. No identity is spelled like it. */
const FOUNDED = "founded";

/** Ends the name of a tenure that began because Redis had gone back to an earlier turn. */
const REWOUND = "r";

const HELD = `
local function held(in_flight)
  local fields, claims = redis.call('HGETALL', in_flight), {}
  for index = 1, #fields, 2 do
    local slot, payload = fields[index], fields[index + 1]
    if slot ~= 'turn' then
      claims[#claims + 1] = { slot, payload, tonumber(redis.call('HGET', '${fleet.crashes}', redis.sha1hex(payload))) or 0 }
    end
  end
  return claims
end`;

type Held = [slot: Buffer, bytes: Buffer, crashes: number][];

/** In the order they were fetched. */
function toClaims(held: Held): Claim[] {
  const claims = held.map(([field, bytes, crashes]) => {
    const slot = field.toString();
    return { slot, number: Number.parseInt(slot, 10), queue: slot.slice(slot.indexOf(":") + 1), bytes, crashes };
  });
  return claims.toSorted((one, other) => one.number - other.number);
}

const JOIN = script(
  "moves",
  `local identity, in_flight, count, confirmed, lease_ms, member = unpack(ARGV)
  ${NOW_MS} ${HELD}
  local holder, tenure, last = string.match(redis.call('HGET', in_flight, 'turn') or '', '^(.*)/(%w+)/(%d+)$')
  if holder ~= identity then tenure = count
  elseif tonumber(last) > tonumber(count) then return redis.error_reply('ERR this join was overtaken by a later one')
  elseif tonumber(last) < tonumber(confirmed) then tenure = count .. '${REWOUND}' end
  redis.call('HSET', in_flight, 'turn', identity .. '/' .. tenure .. '/' .. count)
  redis.call('ZADD', '${fleet.leases}', now_ms() + lease_ms, identity)
  redis.call('HSET', '${fleet.members}', identity, member)
  redis.call('HSETNX', '${fleet.members}', '${FOUNDED}', now_ms())
  local info = redis.pcall('INFO', 'server')
  local run_id = type(info) == 'string' and string.match(info, 'run_id:(%w+)') or ''
  return { held(in_flight), tenure, redis.call('HGET', '${fleet.members}', '${FOUNDED}'), run_id }`,
);

export interface Joined {
  readonly tenure: string;
  /** Whether this tenure began on a replica that was behind, or on an older snapshot. */
  readonly isRewound: boolean;
  /** When the fleet's records began. */
  readonly founded: string;
  /** Changes whenever Redis restarts. */
  readonly runId: string;
  readonly claims: Claim[];
}

/**
 * Takes a lease and the turn, for the first time or again, and tells what the hash holds. `count` is the new turn's,
 * and `confirmed` that of the last turn that Redis said it had taken.
 */
export async function join(
  connection: Connection,
  identity: string,
  member: Joiner,
  { count, confirmed }: { count: number; confirmed: number },
): Promise<Joined> {
  const args = [
    identity,
    fleet.inFlight(identity),
    ...[count, confirmed, member.leaseMs].map(String),
    JSON.stringify(member),
  ];
  const [held, ...facts] = await connection.run<[Held, ...Buffer[]]>(JOIN, args, { bytes: true });
  const [tenure, founded, runId] = facts.map(String) as [string, string, string];
  return { tenure, isRewound: tenure.endsWith(REWOUND), founded, runId, claims: toClaims(held) };
}

const RESTORE = script(
  "moves",
  `local in_flight, turn = ARGV[1], ARGV[2]
  if redis.call('HGET', in_flight, 'turn') ~= turn then return end
  for index = 3, #ARGV, 2 do redis.call('HSET', in_flight, ARGV[index], ARGV[index + 1]) end`,
);

/** Writes a worker's jobs into its hash again, after Redis has lost them. */
export async function restore(
  connection: Connection,
  identity: string,
  turn: string,
  claims: readonly Claim[],
): Promise<void> {
  await connection.run(RESTORE, [
    fleet.inFlight(identity),
    turn,
    ...claims.flatMap(({ slot, bytes }) => [slot, bytes]),
  ]);
}

const TAKE_OVER = script(
  "moves",
  `local identity, in_flight, turn, lapsed_at = unpack(ARGV)
  ${HELD}
  local lease = redis.call('ZSCORE', '${fleet.leases}', identity)
  if not lease or tonumber(lease) > tonumber(lapsed_at) then return false end
  redis.call('HSET', in_flight, 'turn', turn)
  return held(in_flight)`,
);

/** Takes the turn from a worker whose lease ended by `lapsedAt` and has not been renewed since. */
export async function takeOver(
  connection: Connection,
  identity: string,
  turn: string,
  lapsedAt: number,
): Promise<Claim[] | undefined> {
  const held = await connection.run<Held | null>(
    TAKE_OVER,
    [identity, fleet.inFlight(identity), turn, String(lapsedAt)],
    { bytes: true },
  );
  return held === null ? undefined : toClaims(held);
}

const LEAVE = script(
  "moves",
  `local in_flight, turn, identity = unpack(ARGV)
  if redis.call('HGET', in_flight, 'turn') ~= turn or redis.call('HLEN', in_flight) > 1 then return 0 end
  redis.call('UNLINK', in_flight, unpack(ARGV, 4))
  redis.pcall('SREM', '${sidekiq.processes}', identity)
  redis.call('ZREM', '${fleet.leases}', identity)
  redis.call('HDEL', '${fleet.members}', identity)
  if redis.call('EXISTS', '${fleet.leases}') == 0 then redis.call('DEL', '${fleet.members}') end
  return 1`,
);

/** Removes every trace of a worker, unless it still holds a job or it is someone else's turn. */
export async function leave(connection: Connection, identity: string, turn: string): Promise<boolean> {
  return (await connection.run(LEAVE, [fleet.inFlight(identity), turn, ...heartbeatArgs(identity)])) === 1;
}
