/** "Run now" is a request to the workers, since only they have the job's middleware, hooks and options. */

import { pairsOf } from "../../base/pairs.js";
import type { Jid } from "../../wire/values.js";
import type { Connection } from "../connection.js";
import { defineEffect } from "../effects.js";
import { NOW_MS, script } from "../script.js";
import { cronKeys } from "./keys.js";

export type Answer = "pushed" | "stopped";

/** How long a request stands if whoever made it does not come back for it. */
const REQUEST_MS = 15_000;

const REQUEST = script(
  "adds",
  `local jid, id = ARGV[1], ARGV[2]
  ${NOW_MS}
  if redis.call('ZCOUNT', '${cronKeys.holders("")}' .. id, now_ms(), '+inf') == 0 then return 0 end
  redis.call('HSET', '${cronKeys.requests}', jid, id)
  return redis.call('PEXPIRE', '${cronKeys.requests}', ${REQUEST_MS})`,
);

/** False if no worker has the schedule. */
export async function request(connection: Connection, jid: Jid, id: string): Promise<boolean> {
  return (await connection.run<number>(REQUEST, [jid, id])) === 1;
}

const COLLECT = script(
  "moves",
  `local jid, is_last = ARGV[1], ARGV[2] == 'last'
  local state = redis.call('HGET', '${cronKeys.requests}', jid)
  local answer = (state == 'pushed' or state == 'stopped') and state
  if answer or is_last then redis.call('HDEL', '${cronKeys.requests}', jid) end
  return answer`,
);

/** Takes the answer, if there is one. The last try also withdraws a request that has none. */
export function collect(connection: Connection, jid: Jid, isLast: boolean): Promise<Answer | null> {
  return connection.run(COLLECT, [jid, isLast ? "last" : ""]);
}

const LOOK = script("reads", `${NOW_MS} return { now_ms(), redis.call('HGETALL', '${cronKeys.requests}') }`);

/** Redis's clock, and the requests that stand. */
export async function look(connection: Connection): Promise<{ now: number; requests: { jid: Jid; id: string }[] }> {
  const [now, flat] = await connection.run<[number, string[]]>(LOOK, []);
  return { now, requests: pairsOf(flat).map(([jid, id]) => ({ jid, id })) };
}

const IS_OPEN = `redis.call('HGET', '${cronKeys.requests}', jid) == id`;
const ANSWER = `if ${IS_OPEN} then redis.call('HSET', '${cronKeys.requests}', jid, answer) end`;

export const requestGuard = defineEffect<[jid: Jid, id: string]>("jid, id", `if not (${IS_OPEN}) then return '' end`);

export const answerRequest = defineEffect<[jid: Jid, id: string, answer: Answer]>("jid, id, answer", ANSWER);

const DECLINE = script("moves", `local jid, id, answer = ARGV[1], ARGV[2], 'stopped' ${ANSWER}`);

/** For a push that middleware or a guard stopped. A request that has its answer keeps it. */
export async function decline(connection: Connection, jid: Jid, id: string): Promise<void> {
  await connection.run(DECLINE, [jid, id]);
}
