/**
 * The record of a job that was not dispatched, but may stand in for one that is. It has none until then, and each of
 * these does nothing without one.
 */

import type { Jid } from "../../wire/values.js";
import { defineEffect } from "../effects.js";
import type { Arg } from "../link.js";
import { results } from "./keys.js";
import { ADVANCE, FINISH, OPEN } from "./lua.js";
import type { State } from "./record.js";

/** `adopt(jid, class, ttl)`: gives a job that is under way a record, if it has none. */
export const ADOPT = `${OPEN}
local function adopt(jid, class, ttl)
  local run = '${results.run("")}' .. jid
  if redis.call('EXISTS', run) == 1 then return end
  open(jid, class, '')
  redis.call('HSET', run, 'ttl', ttl)
end`;

const READ_TTL = `local ttl = redis.call('HGET', '${results.run("")}' .. jid, 'ttl')`;

export const advanceAdopted = defineEffect<[jid: Jid, state: State, due: string]>(
  "jid, state, due",
  `${READ_TTL} if not ttl then return end ${ADVANCE} advance(jid, state, due)`,
);

export const finishAdopted = defineEffect<[jid: Jid, state: State, ending: Arg]>(
  "jid, state, ending",
  `${READ_TTL} if not ttl then return end ${FINISH} finish(jid, state, ending, ttl)`,
);
