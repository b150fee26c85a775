/** Which workers have which schedules. Only code makes a schedule fire: this is for catching up, and for people. */

import type { Jid } from "../../wire/values.js";
import type { Connection } from "../connection.js";
import { NOW_MS, script } from "../script.js";
import { cronKeys, KEEP_MS } from "./keys.js";

export interface Description {
  /** The series and the expression together. */
  readonly id: string;
  /** What stays the same when a deploy changes the expression. A series gets at most one job for any second. */
  readonly series: string;
  readonly name: string;
  readonly expression: string;
  readonly class: string;
  readonly queue: string;
  /** As JSON. */
  readonly args: string;
  readonly catchUpMs: number;
}

/** How long a worker's word holds. */
export const HOLD_MS = 60_000;

const ANNOUNCE = script(
  "moves",
  `${NOW_MS}
  local identity, now, settled = ARGV[1], now_ms(), {}
  for index = 2, #ARGV, 4 do
    local id, series, catch_up, description = unpack(ARGV, index, index + 3)
    local schedule, holders = '${cronKeys.schedule("")}' .. id, '${cronKeys.holders("")}' .. id
    series = '${cronKeys.series("")}' .. series
    redis.call('HSETNX', schedule, 'since', now)
    redis.call('HSET', schedule, 'description', description, 'series', series)
    redis.call('PEXPIRE', schedule, ${KEEP_MS})
    redis.call('PEXPIRE', series, ${KEEP_MS})
    redis.call('ZREMRANGEBYSCORE', holders, '-inf', now)
    redis.call('ZADD', holders, now + ${HOLD_MS}, identity)
    redis.call('PEXPIRE', holders, ${HOLD_MS})
    redis.call('ZADD', '${cronKeys.index}', now + math.max(tonumber(catch_up), ${HOLD_MS}), id)
    settled[#settled + 1] = math.max(redis.call('HGET', schedule, 'since'), redis.call('HGET', series, 'tick') or 0)
  end
  redis.call('ZREMRANGEBYSCORE', '${cronKeys.index}', '-inf', now)
  redis.call('PEXPIRE', '${cronKeys.index}', ${KEEP_MS})
  return settled`,
);

/** Says that a worker has these schedules. For each, gives the instant up to which no tick is owed. */
export function announce(connection: Connection, identity: string, all: readonly Description[]): Promise<number[]> {
  const args = all.flatMap((each) => [each.id, each.series, String(each.catchUpMs), JSON.stringify(each)]);
  return connection.run(ANNOUNCE, [identity, ...args]);
}

export async function withdraw(connection: Connection, identity: string, all: readonly Description[]): Promise<void> {
  await Promise.all(all.map(({ id }) => connection.call(["ZREM", cronKeys.holders(id), identity])));
}

const READ = script(
  "reads",
  `${NOW_MS}
  local now, rows = now_ms(), {}
  for _, id in ipairs(redis.call('ZRANGEBYSCORE', '${cronKeys.index}', now, '+inf')) do
    local description, series = unpack(redis.call('HMGET', '${cronKeys.schedule("")}' .. id, 'description', 'series'))
    if description then
      local holders = redis.call('ZCOUNT', '${cronKeys.holders("")}' .. id, now, '+inf')
      rows[#rows + 1] = { description, holders, unpack(redis.call('HMGET', series, 'at', 'jid')) }
    end
  end
  return { now, rows }`,
);

export interface StoredSchedule {
  readonly description: Description;
  readonly isHeld: boolean;
  readonly lastRun: { readonly at: Date; readonly jid: Jid } | undefined;
}

type Row = [description: string, holders: number, at: string | null, jid: Jid | null];

export async function readSchedules(connection: Connection): Promise<{ now: number; stored: StoredSchedule[] }> {
  const [now, rows] = await connection.run<[number, Row[]]>(READ, []);
  const stored = rows.map(([description, holders, at, jid]) => ({
    description: JSON.parse(description) as Description,
    isHeld: holders > 0,
    lastRun: jid === null ? undefined : { at: new Date(Number(at)), jid },
  }));
  return { now, stored };
}
