/**
 * A debounced job waits in Sidekiq's own schedule, so any worker can run it. Its burst keeps a copy of the entry,
 * by which the next push finds it there without a search. Once it has left the schedule, the burst is over.
 */

import { defineEffect } from "../effects.js";
import { sidekiq } from "../keys.js";
import { ADVANCE, OPEN } from "../results/lua.js";
import { IS_CANCELLED } from "./cancelled.js";
import { uniqueKeys } from "./keys.js";

/** How long after it is due a job may still be in the schedule, and so take a push. */
const MARGIN_MS = 60_000;

const KEEP = `redis.call('PEXPIREAT', burst.key, string.format('%d', job.at * 1000 + ${MARGIN_MS}))`;

/**
 * Puts this push's payload in the place of the waiting one, if there is one, and stops the push. `identity` is the
 * part of the payload's text that stays as the burst's first push had it. `ttl` is its `result_ttl`, or "".
 */
export const joinBurst = defineEffect<[digest: string, delayMs: string, identity: string, name: string, ttl: string]>(
  "digest, delay, identity, class, ttl",
  `local burst = { key = '${uniqueKeys.burst("")}' .. digest, identity = identity, ttl = ttl }
  job.burst, job.at = burst, string.format('%.3f', (now_ms() + delay) / 1000)
  local jid, waiting, first, latest, first_ttl = unpack(redis.call('HMGET', burst.key, 'jid', 'payload', 'identity', 'latest', 'ttl'))
  ${IS_CANCELLED}
  if not jid or not redis.call('ZSCORE', '${sidekiq.schedule}', waiting) or is_cancelled(jid) then return end

  local start, further = nil, string.find(job.payload, identity, 1, true)
  while further do start, further = further, string.find(job.payload, identity, further + 1, true) end
  if ttl == '' and first_ttl ~= '' then ttl, first = first_ttl, first .. ',"result_ttl":' .. first_ttl end
  local payload = string.sub(job.payload, 1, start - 1) .. first .. string.sub(job.payload, start + #identity)
  if latest ~= '' and tonumber(latest) < tonumber(job.at) then job.at = latest end

  redis.call('ZREM', '${sidekiq.schedule}', waiting)
  redis.call('ZADD', '${sidekiq.schedule}', job.at, payload)
  redis.call('HSET', burst.key, 'payload', payload, 'ttl', ttl)
  ${KEEP}
  ${OPEN} ${ADVANCE}
  if first_ttl ~= '' then advance(jid, 'scheduled', job.at) elseif ttl ~= '' then open(jid, class, job.at) end
  return jid`,
);

/** For a push that `joinBurst` let through. `slackMs` is how far later pushes may put the job off, or "" for no limit. */
export const openBurst = defineEffect<[slackMs: string]>(
  "slack",
  `local burst, latest = job.burst, slack == '' and '' or string.format('%.3f', job.at + slack / 1000)
  redis.call('HSET', burst.key, 'jid', job.jid, 'payload', job.payload, 'identity', burst.identity, 'latest', latest, 'ttl', burst.ttl)
  ${KEEP}`,
);
