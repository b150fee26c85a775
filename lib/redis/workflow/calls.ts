/** What commits with a push that a workflow makes. */

import type { Jid } from "../../wire/values.js";
import { defineEffect } from "../effects.js";
import { workflows } from "../results/keys.js";
import { APPEND, WATCH } from "../results/lua.js";

/** Stops a push that the journal has already, as it does when a worker that was given up for dead wakes. */
export const guardCall = defineEffect<[workflow: Jid, key: string, awaited: "awaited" | ""]>(
  "workflow, key, awaited",
  `local call, open = unpack(redis.call('HMGET', '${workflows.journal("")}' .. workflow, key, '.open'))
  if call then return cjson.decode(call).jid end
  if not open then error({ err = 'the workflow is over' }) end
  if awaited ~= '' then job.waiter = '>' .. workflow end`,
);

/** `call` is a JSON object, to which the jid is added. */
export const recordCall = defineEffect<[workflow: Jid, key: string, call: string]>(
  "workflow, key, call",
  `redis.call('HSETNX', '${workflows.journal("")}' .. workflow, key, '{"jid":' .. cjson.encode(job.jid) .. ',' .. string.sub(call, 2))`,
);

/** Lua that defines `follow(workflow, jid, missing)`: the job's ending is to be an event, or `missing` if it has no record. */
export const FOLLOW = `${APPEND} ${WATCH}
local function follow(workflow, jid, missing)
  local ending = watch(jid, '>' .. workflow)
  if ending ~= 1 then append(workflow, jid, ending == 0 and missing or ending) end
end`;
