import type { Connection } from "./connection.js";
import { fleet, sidekiq } from "./keys.js";
import { script } from "./script.js";

export const HEARTBEAT_SECONDS = 60;

export interface Beat {
  /** The fields of the process's hash. */
  readonly status: Readonly<Record<string, string>>;
  /** A record of each running job, by an id of its own. */
  readonly work: Iterable<readonly [id: string, record: string]>;
}

/** The identity, and then the keys that go when the process does. */
export function heartbeatArgs(identity: string): string[] {
  return [identity, sidekiq.process(identity), sidekiq.signals(identity), ...sidekiq.work(identity)];
}

const BEAT = script(
  "moves",
  `local identity, process, signals, work, old_work, status_size = unpack(ARGV, 1, 6)
  -- Leaving the fleet removes these keys, and nobody would remove them a second time.
  if not redis.call('ZSCORE', '${fleet.leases}', identity) then return {} end
  local status_end = 6 + status_size
  redis.call('SADD', '${sidekiq.processes}', identity)
  redis.call('HSET', process, unpack(ARGV, 7, status_end))
  redis.call('EXPIRE', process, ${HEARTBEAT_SECONDS})
  for _, key in ipairs({ work, old_work }) do
    redis.call('UNLINK', key)
    for index = status_end + 1, #ARGV, 2 do redis.call('HSET', key, ARGV[index], ARGV[index + 1]) end
    redis.call('EXPIRE', key, ${HEARTBEAT_SECONDS})
  end
  return redis.call('RPOP', signals, 10) or {}`,
);

/** Shows the process on Sidekiq's Busy page, and gives the signals that were sent to it from there. */
export function beat(connection: Connection, identity: string, { status, work }: Beat): Promise<string[]> {
  const fields = Object.entries(status).flat();
  return connection.run(BEAT, [...heartbeatArgs(identity), String(fields.length), ...fields, ...[...work].flat()]);
}
