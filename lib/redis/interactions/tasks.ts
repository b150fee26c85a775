/** The writes of tasks. Each takes many tasks for the same few commands, and does nothing once the record is gone. */

import type { Connection } from "../connection.js";
import { Arguments, Carrier, defineEffect, type Effect } from "../effects.js";
import { EVICT, MOST_EVICTIONS } from "./evict.js";
import { FAILED_STATES, keys, parts, PATH_STEP } from "./keys.js";

/** A job that keeps enqueueing its successor would otherwise make paths without end. Deeper tasks stand at this depth. */
const DEEPEST = 20;

export const addTasks = defineEffect<[key: string, parent: string, state: string, origin: string, ...jids: string[]]>(
  "key, parent, state, origin, ...",
  `local record, jids = '${keys.record}' .. key, { ... }
  local tasks, tree = record .. '${parts.tasks}', record .. '${parts.tree}'
  local most = tonumber(redis.call('HGET', record, 'max_tasks'))
  if not most then return end

  local known = redis.call('HMGET', tasks, parent, ...)
  local stem = known[1] and string.sub(string.match(known[1], '\\n(%x+)'), 1, ${DEEPEST * PATH_STEP}) or ''
  local before = redis.call('HLEN', tasks)
  local count, omitted, fields, members, seen = 0, 0, {}, {}, {}
  for index, jid in ipairs(jids) do
    if known[index + 1] or seen[jid] then -- pushed again under the same jid
    elseif before + count >= most then omitted = omitted + 1
    else
      local path = stem .. string.format('%0${PATH_STEP}x', before + count)
      count, seen[jid] = count + 1, true
      fields[2 * count - 1], fields[2 * count] = jid, state .. '\\n' .. path .. '\\n' .. origin .. '\\n\\n'
      members[2 * count - 1], members[2 * count] = '0', path .. ' ' .. jid
    end
  end
  if omitted > 0 then redis.call('HINCRBY', record, 'omitted', omitted) end
  if count == 0 then return end

  redis.call('HSET', tasks, unpack(fields))
  redis.call('ZADD', tree, unpack(members))
  redis.call('HINCRBY', record, state, count)
  redis.call('HINCRBY', '${keys.sizes}', key, count)
  local total = redis.call('HINCRBY', '${keys.sizes}', 'total', count)
  if before > 0 and total <= most then return end
  ${EVICT}

  if before == 0 then
    redis.call('ZREM', '${keys.withoutTasks}', key)
    redis.call('ZADD', '${keys.withTasks}', 0, key)
    local expiry = string.format('%d', redis.call('PEXPIRETIME', record))
    for _, name in ipairs({ tasks, tree, '${keys.withTasks}', '${keys.sizes}' }) do keep_until(name, expiry) end
  end
  for _ = 1, ${MOST_EVICTIONS} do
    local victim = total > most and oldest('${keys.withTasks}', key)
    if not victim then break end
    evict(victim)
    total = tonumber(redis.call('HGET', '${keys.sizes}', 'total'))
  end`,
);

/**
 * Takes a jid and its progress for each task. Progress is a JSON array that starts with the time that the run began.
 * Where it starts with null there was no run, and an empty one leaves the last progress in place.
 */
export const updateTasks = defineEffect<[key: string, state: string, ...jidsAndProgress: string[]]>(
  "key, state, ...",
  `local record, given, jids = '${keys.record}' .. key, { ... }, {}
  local tasks = record .. '${parts.tasks}'
  for index = 1, #given / 2 do jids[index] = given[2 * index - 1] end

  local is_failure = ${FAILED_STATES.map((state) => `state == '${state}'`).join(" or ")}
  local count, fields, failed, left = 0, {}, {}, {}
  for index, task in ipairs(redis.call('HMGET', tasks, unpack(jids))) do
    if task then
      local was, fixed, first, last = string.match(task, '^(%a+)(\\n[^\\n]*\\n[^\\n]*\\n)(%d*)\\n(.*)')
      local progress = given[2 * index]
      local last_start = last ~= '' and string.match(last, '^%[(%d+)')
      -- Word that a run is under way travels apart from its outcome, and can arrive after it. Each rounds the start itself.
      local is_stale = state == 'running' and last_start and last_start + 2 >= tonumber(string.match(progress, '%d+'))
      if not is_stale then
        if first == '' and last_start then first = last_start end
        count, left[was] = count + 1, (left[was] or 0) + 1
        fields[2 * count - 1], fields[2 * count] = jids[index], state .. fixed .. first .. '\\n' .. (progress == '' and last or progress)
        if is_failure then failed[2 * count - 1], failed[2 * count] = '0', string.match(fixed, '%x+') .. ' ' .. jids[index] end
      end
    end
  end
  if count == 0 or redis.call('EXISTS', record) == 0 then return end

  redis.call('HSET', tasks, unpack(fields))
  redis.call('HINCRBY', record, state, count)
  for was, number in pairs(left) do redis.call('HINCRBY', record, was, -number) end
  if is_failure then
    redis.call('ZADD', record .. '${parts.failed}', unpack(failed))
    redis.call('PEXPIREAT', record .. '${parts.failed}', string.format('%d', redis.call('PEXPIRETIME', record)))
  end`,
);

/** "Done" is a task's last word, so it can be said twice, and those of one exchange can share a write. */
export function finishTasks(key: string, jid: string, progress: string): Effect {
  const { routine, args } = updateTasks(key, "done", jid, progress);
  return { routine, args, shares: 2 };
}

const WRITE = new Carrier("adds", "apply_all(take_effects(), {}) return 1");

/** For a write that commits with nothing else. */
export async function writeNow(connection: Connection, effects: readonly Effect[]): Promise<void> {
  await WRITE.run(connection, new Arguments().addEffects(effects));
}
