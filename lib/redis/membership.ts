/**
 * Joining and leaving the fleet of Node workers. Ruby prunes Sidekiq's `processes` set on its own, so who holds
 * which jobs is kept apart from it.
 *
 * An in-flight hash has a field `turn`, which every exchange must name and then changes. Whoever sets it anew owns
 * the hash from then on. That one check turns away a worker that was given up, a request that arrives late, and a
 * Redis that has gone back in time after a failover.
 *
 * A turn is spelled `holder/tenure/count`. The tenure is the count at which the holder last found the hash to be not
 * its own, so a worker learns that it was given up even if the reply that first said so was lost.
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

export function turnName(holder: string, tenure: number, count: number): string {
  return `${holder}/${tenure}/${count}`;
}

/** The field of the members hash that says when it came to be. No identity is spelled like it. */
const FOUNDED = "founded";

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
  `local identity, in_flight, count, lease_ms, member = unpack(ARGV)
  ${NOW_MS} ${HELD}
  local holder, tenure, last = string.match(redis.call('HGET', in_flight, 'turn') or '', '^(.*)/(%d+)/(%d+)$')
  if holder ~= identity then tenure, last = count, 0 end
  redis.call('HSET', in_flight, 'turn', identity .. '/' .. tenure .. '/' .. count)
  redis.call('ZADD', '${fleet.leases}', now_ms() + lease_ms, identity)
  redis.call('HSET', '${fleet.members}', identity, member)
  redis.call('HSETNX', '${fleet.members}', '${FOUNDED}', now_ms())
  local info = redis.pcall('INFO', 'server')
  local run_id = type(info) == 'string' and string.match(info, 'run_id:(%w+)') or ''
  return { tonumber(tenure), tonumber(last), redis.call('HGET', '${fleet.members}', '${FOUNDED}'), run_id, held(in_flight) }`,
);

export interface Joined {
  readonly tenure: number;
  /** The count of the turn that the hash held, if that was this worker's. */
  readonly lastTurn: number;
  /** When the fleet's records began. */
  readonly founded: string;
  /** Changes whenever Redis restarts. */
  readonly runId: string;
  readonly claims: Claim[];
}

/** Takes a lease and the turn, for the first time or again, and tells what the hash holds. */
export async function join(connection: Connection, identity: string, count: number, member: Joiner): Promise<Joined> {
  const args = [identity, fleet.inFlight(identity), String(count), String(member.leaseMs), JSON.stringify(member)];
  const reply = await connection.run<[number, number, Buffer, Buffer, Held]>(JOIN, args, { bytes: true });
  const [tenure, lastTurn, founded, runId, held] = reply;
  return { tenure, lastTurn, founded: founded.toString(), runId: runId.toString(), claims: toClaims(held) };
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
