import type { Connection } from "./connection.js";
import { sidekiq } from "./keys.js";
import { script } from "./script.js";

export const HEARTBEAT_SECONDS = 60;

export interface Beat {
  /** The fields of the process's hash. */
  readonly status: Readonly<Record<string, string>>;
  /** A record of each running job, by an id of its own. */
  readonly work: Iterable<readonly [id: string, record: string]>;
}

function keysOf(identity: string): string[] {
  return [identity, sidekiq.process(identity), sidekiq.signals(identity), ...sidekiq.work(identity)];
}

const BEAT = script(
  "moves",
  `local identity, process, signals, work, old_work, status_size = unpack(ARGV, 1, 6)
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
  return connection.run(BEAT, [...keysOf(identity), String(fields.length), ...fields, ...[...work].flat()]);
}

const CLEAR = script(
  "moves",
  `local identity = ARGV[1]
  redis.call('SREM', '${sidekiq.processes}', identity)
  redis.call('UNLINK', unpack(ARGV, 2))`,
);

export async function clearHeartbeat(connection: Connection, identity: string): Promise<void> {
  await connection.run(CLEAR, keysOf(identity));
}
