/** A job that is put back, recovered or suspended keeps its payload, which therefore cannot say that it has started. */

import type { Jid } from "../../wire/values.js";
import type { Connection } from "../connection.js";
import { defineEffect } from "../effects.js";
import { script } from "../script.js";
import { startedKey } from "./keys.js";

/** It only has to remove the marks of jobs that vanish, such as those deleted from Ruby. A workflow can sleep for long. */
const KEEP_SECONDS = 400 * 24 * 60 * 60;

const MARK = script(
  "moves",
  `for _, jid in ipairs(ARGV) do redis.call('SET', '${startedKey("")}' .. jid, '', 'EX', ${KEEP_SECONDS}) end
  return {}`,
);

export function markStarted(connection: Connection, jids: readonly Jid[]): Promise<undefined[]> {
  return connection.run(MARK, jids);
}

export async function haveStarted(connection: Connection, jids: readonly Jid[]): Promise<boolean[]> {
  const marks = await connection.call<(string | null)[]>(["MGET", ...jids.map(startedKey)]);
  return marks.map((mark) => mark !== null);
}

export const forgetStart = defineEffect<[jid: Jid]>("jid", `redis.call('DEL', '${startedKey("")}' .. jid)`);
