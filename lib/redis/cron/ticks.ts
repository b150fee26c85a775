/** Every worker pushes every tick, and these let only the first of the pushes through. */

import { defineEffect } from "../effects.js";
import { cronKeys, KEEP_MS } from "./keys.js";

const KEY = `local key = '${cronKeys.series("")}' .. series`;

/** It offers no stand-in: the job of a tick that is spent may be long gone. */
export const tickGuard = defineEffect<[series: string, tick: string]>(
  "series, tick",
  `${KEY}
  if tonumber(tick) <= tonumber(redis.call('HGET', key, 'tick') or 0) then return '' end`,
);

/** Applied to a push that another guard stopped too: a tick whose job was a duplicate is not owed later. */
export const spendTick = defineEffect<[series: string, tick: string]>(
  "series, tick",
  `${KEY}
  if tonumber(tick) <= tonumber(redis.call('HGET', key, 'tick') or 0) then return end
  redis.call('HSET', key, 'tick', tick)
  redis.call('PEXPIRE', key, ${KEEP_MS})`,
);

export const recordRun = defineEffect<[series: string]>(
  "series",
  `${KEY}
  redis.call('HSET', key, 'at', now_ms(), 'jid', job.jid)
  redis.call('PEXPIRE', key, ${KEEP_MS})`,
);
