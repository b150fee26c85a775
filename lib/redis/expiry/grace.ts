/** A job that is put back, recovered, suspended or rescheduled keeps its payload, and with it its first deadline. */

import type { Jid } from "../../wire/values.js";
import type { Connection } from "../connection.js";
import { defineEffect } from "../effects.js";
import { script } from "../script.js";
import { graceKey } from "./keys.js";

/** It only has to remove the marks of jobs that vanish, such as those deleted from Ruby. A workflow can sleep for long. */
const KEEP_SECONDS = 400 * 24 * 60 * 60;

const MARK = script(
  "moves",
  `for _, jid in ipairs(ARGV) do redis.call('SET', '${graceKey("")}' .. jid, '', 'EX', ${KEEP_SECONDS}) end
  return {}`,
);

export function markStarted(connection: Connection, jids: readonly Jid[]): Promise<undefined[]> {
  return connection.run(MARK, jids);
}

/** In milliseconds. */
export async function readGrace(connection: Connection, jids: readonly Jid[]): Promise<number[]> {
  const marks = await connection.call<(string | null)[]>(["MGET", ...jids.map(graceKey)]);
  return marks.map((mark) => (mark === "" ? Infinity : Number(mark)));
}

export const addGrace = defineEffect<[jid: Jid, milliseconds: string]>(
  "jid, milliseconds",
  `local key = '${graceKey("")}' .. jid
  if redis.call('GET', key) == '' then return end
  redis.call('EXPIRE', key, math.ceil(redis.call('INCRBY', key, milliseconds) / 1000) + ${KEEP_SECONDS})`,
);

export const forgetGrace = defineEffect<[jid: Jid]>("jid", `redis.call('DEL', '${graceKey("")}' .. jid)`);
