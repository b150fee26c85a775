import type { Connection } from "./connection.js";
import { HEARTBEAT_SECONDS } from "./heartbeat.js";
import { fleet, sidekiq } from "./keys.js";
import { NOW_MS, script } from "./script.js";

const RENEW = script(
  "moves",
  `local identity, lease_ms = ARGV[1], ARGV[2]
  ${NOW_MS}
  local now = now_ms()
  redis.call('ZADD', '${fleet.leases}', 'XX', now + lease_ms, identity)
  -- A worker whose event loop is blocked sends no heartbeat, but should stay on the Busy page.
  for index = 3, #ARGV do redis.call('EXPIRE', ARGV[index], ${HEARTBEAT_SECONDS}) end
  local is_member = redis.call('ZSCORE', '${fleet.leases}', identity) and 1 or 0
  return { now, is_member, redis.call('ZRANGEBYSCORE', '${fleet.leases}', '-inf', now, 'LIMIT', 0, 100) }`,
);

export interface Renewal {
  /** Redis's clock, in milliseconds. */
  readonly now: number;
  /** False for a worker that has been given up, and must join again. */
  readonly isMember: boolean;
  /** The workers whose leases have ended. */
  readonly lapsed: readonly string[];
}

export async function renewLease(connection: Connection, identity: string, leaseMs: number): Promise<Renewal> {
  const args = [identity, String(leaseMs), sidekiq.process(identity), ...sidekiq.work(identity)];
  const [now, isMember, lapsed] = await connection.run<[number, number, string[]]>(RENEW, args);
  return { now, isMember: isMember === 1, lapsed };
}
