import { pairsOf } from "../../base/pairs.js";
import type { Connection } from "../connection.js";
import { HEARTBEAT_SECONDS } from "../heartbeat.js";
import { sidekiq } from "../keys.js";
import { script } from "../script.js";
import { members } from "./members.js";

export interface Heartbeat {
  readonly identity: string;
  readonly fields: Readonly<Record<string, string | undefined>>;
}

/** The fields and values of the first of the keys that is a hash. */
const READ_HASH = script(
  "reads",
  `for _, key in ipairs(ARGV) do
    local fields = redis.pcall('HGETALL', key)
    if #fields > 0 then return fields end
  end
  return {}`,
);

async function readHash(connection: Connection, keys: readonly string[]): Promise<[string, string][]> {
  return pairsOf(await connection.run<string[]>(READ_HASH, keys));
}

/** The processes that have beaten within the last minute, in order of identity. */
export async function readHeartbeats(connection: Connection): Promise<Heartbeat[]> {
  const identities = (await members(connection, sidekiq.processes)).toSorted();
  const beats = await Promise.all(
    identities.map(async (identity) => ({
      identity,
      fields: Object.fromEntries(await readHash(connection, [sidekiq.process(identity)])),
    })),
  );
  return beats.filter(({ fields }) => fields.info !== undefined);
}

/** What a process was running at its last beat. */
export function readWork(connection: Connection, identity: string): Promise<[id: string, record: string][]> {
  return readHash(connection, sidekiq.work(identity));
}

const SIGNAL = script(
  "moves",
  `local signals, signal = unpack(ARGV)
  redis.call('LPUSH', signals, signal)
  redis.call('EXPIRE', signals, ${HEARTBEAT_SECONDS})`,
);

export async function signal(connection: Connection, identity: string, name: "TSTP" | "TERM" | "TTIN"): Promise<void> {
  await connection.run(SIGNAL, [sidekiq.signals(identity), name]);
}
