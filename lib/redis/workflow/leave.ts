/** What commits with a workflow's outcome. */

import type { Jid } from "../../wire/values.js";
import { defineEffect } from "../effects.js";
import { sidekiq } from "../keys.js";
import { ENQUEUE } from "../moves.js";
import { RESUMABLE_SECONDS, results, workflows } from "../results/keys.js";

/**
 * A workflow that waits is an ordinary scheduled job, due at its first timer, and an event takes it out early.
 * If there are more events than the `seen` ones, it goes straight back to its queue.
 */
export const park = defineEffect<[jid: Jid, seen: string, payload: string, dueSeconds: string]>(
  "jid, seen, payload, due",
  `${ENQUEUE}
  local journal, events = '${workflows.journal("")}' .. jid, '${workflows.events("")}' .. jid
  if redis.call('HEXISTS', journal, '.open') == 0 or redis.call('LLEN', events) ~= tonumber(seen) then
    return enqueue(job.queue, job.payload, true)
  end
  redis.call('ZADD', '${sidekiq.schedule}', due, payload)
  redis.call('HSET', journal, '.parked', payload, '.queue', job.queue)
  redis.call('HDEL', journal, '.reader')
  for _, key in ipairs({ journal, events, '${results.run("")}' .. jid }) do
    redis.call('EXPIREAT', key, math.ceil(due) + ${RESUMABLE_SECONDS})
  end`,
);

export const noteInJournal = defineEffect<[jid: Jid, field: string, value: string]>(
  "jid, field, value",
  `local journal = '${workflows.journal("")}' .. jid
  if redis.call('EXISTS', journal) == 1 then redis.call('HSET', journal, field, value) end`,
);

/**
 * The journal expires with the workflow's record. A step that is still running can be recorded until then.
 * `deadEntry` is the workflow's entry in the dead set, from which its parent resumes it, or "".
 */
export const closeJournal = defineEffect<[jid: Jid, ttlSeconds: string, deadEntry: string, queue: string]>(
  "jid, ttl, entry, queue",
  `local journal = '${workflows.journal("")}' .. jid
  if redis.call('EXPIRE', journal, ttl) == 0 then return end
  redis.call('EXPIRE', '${workflows.events("")}' .. jid, ttl)
  redis.call('EXPIRE', '${results.run("")}' .. jid, ttl)
  redis.call('HDEL', journal, '.reader', '.parked')
  if entry ~= '' then redis.call('HSET', journal, '.dead', entry, '.queue', queue) end
  redis.call('HSETNX', journal, '.endedAt', now_ms())`,
);
