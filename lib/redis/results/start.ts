/** Marking dispatched jobs as running, which is also how a worker learns that one was cancelled. */

import type { Jid } from "../../wire/values.js";
import type { Connection } from "../connection.js";
import { defineEffect, type Effect } from "../effects.js";
import { script } from "../script.js";
import { results } from "./keys.js";
import { ADVANCE } from "./lua.js";

/** Past this size, reading a payload costs Redis more than the round trip that it would save. */
const LONGEST_SCREENED = 4 * 1024;

/** `start(jid, is_on_demand)`: 1 if the job may start, and 0 if it was cancelled. */
const START = `${ADVANCE}
local function start(jid, is_on_demand)
  if is_on_demand and redis.call('HEXISTS', '${results.run("")}' .. jid, 'ttl') == 0 then return 1 end
  return advance(jid, 'running', '') and 1 or 0
end`;

const START_ALL = script(
  "moves",
  `${START}
  local answers = {}
  for index = 1, #ARGV, 2 do answers[#answers + 1] = start(ARGV[index], ARGV[index + 1] == 'true') end
  return answers`,
);

/** Says of each job whether it may start. */
export async function startRuns(
  connection: Connection,
  runs: readonly [jid: Jid, isOnDemand: boolean][],
): Promise<boolean[]> {
  return (await connection.run<number[]>(START_ALL, runs.flat().map(String))).map(Boolean);
}

/** `dispatched(payload)`: the jid of a job that may have a record, and whether that is kept only on demand. */
const DISPATCHED = `
local function dispatched(payload)
  if #payload > ${LONGEST_SCREENED} or not string.find(payload, '"result_', 1, true) then return end
  local ok, fields = pcall(cjson.decode, payload)
  if ok and type(fields.jid) == 'string' and (fields.result_ttl ~= nil or fields.result_on_demand == true) then
    return fields.jid, fields.result_ttl == nil
  end
end`;

/** The same for jobs as they are fetched. One that it does not pass must still ask. */
export const startAsFetched: Effect = defineEffect(
  "",
  `${START} ${DISPATCHED}
  for index, payload in ipairs(job.payloads) do
    local jid, is_on_demand = dispatched(payload)
    if jid then job.passed[index] = start(jid, is_on_demand) end
  end`,
)();

/** Takes that back, for a job that did not start after all. */
export const undoStart: Effect = defineEffect(
  "",
  `${DISPATCHED}
  local jid = dispatched(job.payload)
  local run = jid and '${results.run("")}' .. jid
  if run and redis.call('HGET', run, 'state') == 'running' then redis.call('HSET', run, 'state', 'queued') end`,
)();
