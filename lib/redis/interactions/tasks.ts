/** The writes of tasks. Each takes many tasks for the same few commands, and does nothing once the record is gone. */

import type { Connection } from "../connection.js";
import { Arguments, Carrier, defineEffect, type Effect } from "../effects.js";
import { EVICT, MOST_EVICTIONS } from "./evict.js";
import { FAILED_STATES, keys, parts } from "./keys.js";
import { LEVEL_DIGITS, LONGEST_RUN, PATH_OF, RUN_DIGITS } from "./tree.js";

/** A job that keeps enqueueing its successor would otherwise make paths without end. Deeper tasks stand at this depth. */
const DEEPEST = 20;

export const addTasks = defineEffect<[key: string, parent: string, state: string, origin: string, ...jids: string[]]>(
  "key, parent, state, origin, ...",
  `local record, jids = '${keys.record}' .. key, { ... }
  local tasks, tree = record .. '${parts.tasks}', record .. '${parts.tree}'
  local most = tonumber(redis.call('HGET', record, 'max_tasks'))
  if not most then return end

  -- A job can be pushed again under the same jid.
  local known, seen, fresh = redis.call('HMGET', tasks, parent, ...), {}, {}
  for index, jid in ipairs(jids) do
    if not (known[index + 1] or seen[jid]) then seen[jid], fresh[#fresh + 1] = true, jid end
  end
  local before = redis.call('HLEN', tasks)
  local count = math.max(0, math.min(#fresh, most - before))
  if count < #fresh then redis.call('HINCRBY', record, 'omitted', #fresh - count) end
  if count == 0 then return end
  ${PATH_OF}

  local stem, fields = known[1] and string.sub(path_of(record, parent, known[1]), 1, ${DEEPEST * LEVEL_DIGITS}) or '', {}
  for first = 1, count, ${LONGEST_RUN} do
    local last, path = math.min(first + ${LONGEST_RUN - 1}, count), stem .. string.format('%0${RUN_DIGITS}x', before + first)
    local task = path .. '\\n' .. origin .. '\\n' .. state .. '\\n\\n'
    for index = first, last do fields[2 * index - 1], fields[2 * index] = fresh[index], task end
    redis.call('ZADD', tree, 0, path .. '\\n' .. table.concat(fresh, '\\n', first, last) .. '\\n')
  end
  redis.call('HSET', tasks, unpack(fields))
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
 * Progress is a JSON array that starts with the time that the run began, or with null where there was no run.
 * An empty text leaves the last progress in place.
 */
export const updateTasks = defineEffect<[key: string, state: string, progress: string, ...jids: string[]]>(
  "key, state, progress, ...",
  `local record, jids = '${keys.record}' .. key, { ... }
  local tasks, start = record .. '${parts.tasks}', tonumber(string.match(progress, '^%[(%d+)'))

  local function follow(task)
    if not task then return end
    local fixed, was, first, last = string.match(task, '^(%x+\\n[^\\n]*)\\n(%a+)\\n(%d*)\\n(.*)')
    local last_start = string.match(last, '^%[(%d+)')
    -- Word that a run is under way travels apart from its outcome, and can arrive after it. Each rounds the start itself.
    if state == 'running' and last_start and last_start + 2 >= start then return end
    return was, table.concat({ fixed, state, first ~= '' and first or last_start or '', progress ~= '' and progress or last }, '\\n')
  end

  local size, fields, left, previous, was, updated = 0, {}, {}
  for index, task in ipairs(redis.call('HMGET', tasks, ...)) do
    -- The tasks of one run are mostly the same text.
    if task ~= previous then previous, was, updated = task, follow(task) end
    if was then fields[size + 1], fields[size + 2], size, left[was] = jids[index], updated, size + 2, (left[was] or 0) + 1 end
  end
  if size == 0 or redis.call('EXISTS', record) == 0 then return end

  redis.call('HSET', tasks, unpack(fields))
  redis.call('HINCRBY', record, state, size / 2)
  for was, count in pairs(left) do redis.call('HINCRBY', record, was, -count) end
  if not (${FAILED_STATES.map((state) => `state == '${state}'`).join(" or ")}) then return end
  ${PATH_OF}

  for at = 1, size, 2 do
    redis.call('ZADD', record .. '${parts.failed}', 0, path_of(record, fields[at], fields[at + 1]) .. ' ' .. fields[at])
  end
  redis.call('PEXPIREAT', record .. '${parts.failed}', string.format('%d', redis.call('PEXPIRETIME', record)))`,
);

/** "Done" is a task's last word, so it can be said twice, and quick jobs that end together can share a write. */
export function finishTasks(key: string, progress: string, jid: string): Effect {
  const { routine, args } = updateTasks(key, "done", progress, jid);
  return { routine, args, shares: 3 };
}

/** Sets the due time of a task that is scheduled, or the retry time of one that is retrying, in epoch milliseconds. */
export const rescheduleTask = defineEffect<[key: string, jid: string, due: string]>(
  "key, jid, due",
  `local tasks = '${keys.record}' .. key .. '${parts.tasks}'
  local task = redis.call('HGET', tasks, jid)
  if not task then return end
  -- Without its escapes, every quote in the text opens or closes a string.
  local masked = string.gsub(task, '\\\\.', '__')
  local from, to = string.match(masked, '^%x+\\n%["[^"]*","[^"]*",%d+,[^,]*,()%d+()[^\\n]*\\nscheduled\\n')
  if not from then from, to = string.match(masked, '\\nretrying\\n%d*\\n%[[^,]*,[^,]*,[^,]*,()%d+()') end
  if from then redis.call('HSET', tasks, jid, string.sub(task, 1, from - 1) .. due .. string.sub(task, to)) end`,
);

const WRITE = new Carrier("adds", "apply_all(take_effects(), {}) return 1");

/** For a write that commits with nothing else. */
export async function writeNow(connection: Connection, effects: readonly Effect[]): Promise<void> {
  await WRITE.run(connection, new Arguments().addEffects(effects));
}
