/**
 * The life of a dispatched job's record, as Lua functions. The Ruby file runs these too.
 *
 * A record that has an `ending` is over. Until then it has a field for each waiter: `@ID` for an inbox, and `>JID` for a
 * workflow.
 */

import { sidekiq } from "../keys.js";
import { ENQUEUE } from "../moves.js";
import { INBOX_SECONDS, PENDING_SECONDS, results, workflows } from "./keys.js";

/**
 * A result up to this size travels in the notice itself, which saves the waiter a round trip. A failure never does: the
 * job may have been retried by hand before the notice is read.
 */
const LARGEST_NOTICE = 16 * 1024;

const NOTIFY = `
local function notify(inbox, topic, body)
  local key = '${results.inbox("")}' .. inbox
  if redis.call('RPUSH', key, topic .. ' ' .. body) == 1 then redis.call('EXPIRE', key, ${INBOX_SECONDS}) end
end`;

/** `stir(workflow)` wakes a workflow, wherever it waits. `append(workflow, key, ending)` first gives it an event. */
export const APPEND = `${NOTIFY} ${ENQUEUE}
local function stir(workflow)
  local journal = '${workflows.journal("")}' .. workflow
  local class, reader, parked, queue = unpack(redis.call('HMGET', journal, '.class', '.reader', '.parked', '.queue'))
  if reader or parked then redis.call('HDEL', journal, '.reader', '.parked') end
  if reader then notify(reader, '>' .. workflow, '') end
  if parked and redis.call('ZREM', '${sidekiq.schedule}', parked) == 1 then
    enqueue(queue, string.sub(parked, 1, -2) .. string.format(',"enqueued_at":%.3f}', now_ms() / 1000), true)
  end
  return class and journal
end

local function append(workflow, key, ending)
  local journal, events = stir(workflow), '${workflows.events("")}' .. workflow
  if journal and redis.call('RPUSH', events, key .. string.format(' %d ', now_ms()) .. ending) == 1 then
    redis.call('PEXPIRE', events, redis.call('PTTL', journal))
  end
end`;

/** `open(jid, class, due, waiter)`: the record of a job that has just been pushed. `due` is in seconds, or ''. */
export const OPEN = `
local function open(jid, class, due, waiter)
  local run = '${results.run("")}' .. jid
  redis.call('HSET', run, 'class', class, 'state', due == '' and 'queued' or 'scheduled', 'due', due, unpack(waiter and { waiter, 1 } or {}))
  if due == '' then redis.call('EXPIRE', run, ${PENDING_SECONDS})
  else redis.call('EXPIREAT', run, math.ceil(due) + ${PENDING_SECONDS}) end
end`;

/**
 * `advance(jid, state, due)`: the job is running, or waits again. A failed one that is retried by hand is under way
 * once more. Gives false if the job was cancelled.
 */
export const ADVANCE = `
local function advance(jid, state, due)
  local run = '${results.run("")}' .. jid
  local was = redis.call('HGET', run, 'state')
  if was == 'done' then return true end
  if was == 'failed' then redis.call('HDEL', run, 'ending', 'progress') end
  if was ~= 'cancelled' then redis.call('HSET', run, 'state', state, 'due', due) end
  if due ~= '' then redis.call('EXPIREAT', run, math.ceil(due) + ${PENDING_SECONDS})
  elseif not was or was == 'failed' then redis.call('EXPIRE', run, ${PENDING_SECONDS}) end
  return was ~= 'cancelled'
end`;

/** `finish(jid, state, ending, ttl)`: the first ending stands, and each waiter hears of it. False if it was not the first. */
export const FINISH = `${APPEND}
local function finish(jid, state, ending, ttl)
  local run = '${results.run("")}' .. jid
  local fields, is_first = redis.call('HKEYS', run), true
  for _, field in ipairs(fields) do is_first = is_first and field ~= 'ending' end
  if is_first then
    redis.call('HSET', run, 'state', state, 'ending', ending)
    local notice = state == 'done' and #ending <= ${LARGEST_NOTICE} and ending or ''
    for _, field in ipairs(fields) do
      local kind, waiter = string.match(field, '^([>@])(.*)')
      if kind == '>' then append(waiter, jid, ending) elseif kind then notify(waiter, jid, notice) end
      -- Only a job that failed can end again.
      if kind and state == 'failed' then redis.call('HDEL', run, field) end
    end
  end
  if ttl then redis.call('EXPIRE', run, ttl) end
  return is_first
end`;

/** `watch(jid, waiter)`: the ending, or 1 now that the waiter is listed, or 0 if there is no such record. */
export const WATCH = `
local function watch(jid, waiter)
  local run = '${results.run("")}' .. jid
  local state, ending = unpack(redis.call('HMGET', run, 'state', 'ending'))
  if ending or not state then return ending or 0 end
  redis.call('HSET', run, string.sub(waiter, 1, 1) == '>' and waiter or '@' .. waiter, 1)
  return 1
end`;
