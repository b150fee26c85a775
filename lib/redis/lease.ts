import type { Connection } from "./connection.js";
import { HEARTBEAT_SECONDS } from "./heartbeat.js";
import { fleet, sidekiq } from "./keys.js";
import { NOW_MS, script } from "./script.js";

const RENEW = script(
  "moves",
  `local identity, lease_ms = ARGV[1], ARGV[2]
  ${NOW_MS}
  local now, ended_at, lapsed = now_ms(), tonumber(redis.call('ZSCORE', '${fleet.leases}', identity)), {}
  redis.call('ZADD', '${fleet.leases}', 'XX', now + lease_ms, identity)
  -- A worker whose event loop is blocked sends no heartbeat, but should stay on the Busy page.
  for index = 3, #ARGV do redis.call('EXPIRE', ARGV[index], ${HEARTBEAT_SECONDS}) end
  for index, other in ipairs(redis.call('ZRANGEBYSCORE', '${fleet.leases}', '-inf', now, 'LIMIT', 0, 100)) do
    local member = redis.call('HGET', '${fleet.members}', other) or ''
    lapsed[index] = { other, tonumber(string.match(member, '"leaseMs":(%d+)') or lease_ms) }
  end
  return { now, ended_at or false, lapsed }`,
);

/** Times are on Redis's clock, in milliseconds. */
export interface Renewal {
  readonly now: number;
  /** When the lease would have ended. Undefined for a worker that has none, and must join again. */
  readonly wasEndingAt: number | undefined;
  /** The workers whose leases have ended, each with the length of its own. */
  readonly lapsed: readonly (readonly [identity: string, leaseMs: number])[];
}

export async function renewLease(connection: Connection, identity: string, leaseMs: number): Promise<Renewal> {
  const args = [identity, String(leaseMs), sidekiq.process(identity), ...sidekiq.work(identity)];
  const [now, wasEndingAt, lapsed] = await connection.run<[number, number | null, Renewal["lapsed"]]>(RENEW, args);
  return { now, wasEndingAt: wasEndingAt ?? undefined, lapsed };
}
