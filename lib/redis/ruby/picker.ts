/**
 * Fetching from a queue that others share. Their jobs are never taken out, so they keep their order and cannot be
 * held up by us, and ours are taken from behind them, so they do not wait for a Ruby that is slow or away.
 *
 * Each entry is read about once: a mark, shared by the workers with the same rule, says how deep the queue is known to
 * hold nothing for them. A job that is put back lands in front of the mark, so the very front is always read, and the
 * mark expires.
 *
 * Redis walks a list from its nearer end to remove anything. So when a fetch is far from both, it moves all of ours
 * that it reads to the queue beside, from whose front the next fetches take them.
 */

import { WRAPPERS } from "../../wire/active-job.js";
import { defineEffect, type Effect } from "../effects.js";
import { PREFIX, sidekiq } from "../keys.js";
import { ENQUEUE } from "../moves.js";
import { sha1 } from "../script.js";
import { handedBack, sharing } from "./keys.js";

/** What one fetch may read, and how long Redis then gets for other work before the next. */
const MOST_ENTRIES = 1_000;
const MOST_BYTES = 1024 * 1024;
const BREATH_MS = 20;
const CHUNK = 50;

/** Walking past fewer entries than this costs about as much as a fetch. */
const FAR = 1_000;

/** Reading a queue again from its front then costs a hundred entries a second at most. */
const MARK_MS_PER_ENTRY = 10;
const SHORTEST_MARK_MS = 10_000;

/** Which jobs a worker takes: its own, and those that nobody else may have, which then fail as unknown. */
export interface Rule {
  readonly ours: readonly string[];
  /** The classes that only other Node workers have. */
  readonly theirs: readonly string[];
  readonly hasRuby: boolean;
}

/** Lua that defines `name_of(job)`: the class, or the Active Job class that it wraps. */
export const NAME_OF = `
local function name_of(job)
  local is_wrapper = ${WRAPPERS.map((name) => `job.class == '${name}'`).join(" or ")}
  return is_wrapper and job.wrapped or job.class
end`;

const pick = defineEffect<[rule: string, ruleId: string]>(
  "rule_text, rule_id",
  `local order, rule, beside = job, nil, '${handedBack("")}' .. job.queue
  ${NAME_OF} ${ENQUEUE}

  local function is_taken(payload, queue)
    rule = rule or cjson.decode(rule_text)
    local ok, job = pcall(cjson.decode, payload)
    if not ok or type(job) ~= 'table' then return not rule.ruby end
    local verdict = rule.classes[name_of(job) or false]
    if verdict ~= nil then return verdict end
    return not rule.ruby or queue == beside or job.handed_back == true
  end

  local function list_of(queue) return '${sidekiq.queue("")}' .. queue end
  local function mark_of(queue) return '${sharing.sifted("' .. rule_id .. '", "")}' .. queue end
  local function room() return order.most - #order.payloads end

  local function take_from_front(queue)
    local list = list_of(queue)
    local first = redis.call('LINDEX', list, -1)
    if not first or not is_taken(first, queue) then return first end
    local front, count = redis.call('LRANGE', list, -room(), -1), 1
    while count < #front and is_taken(front[#front - count], queue) do count = count + 1 end
    redis.call('LTRIM', list, 0, -count - 1)
    for index = #front, #front - count + 1, -1 do order.payloads[#order.payloads + 1] = front[index] end
    return front[#front - count]
  end

  -- Entries leave from the front all the time, so the mark names one as well as its depth.
  local function depth_of(queue)
    local list, mark = list_of(queue), mark_of(queue)
    local depth, last = unpack(redis.call('HMGET', mark, 'depth', 'last'))
    if not depth then return 0 end
    depth = tonumber(depth)
    if redis.call('LINDEX', list, -depth) == last then return depth end
    local length = redis.call('LLEN', list)
    local is_near_front = 2 * depth < length
    local index = redis.call('LPOS', list, last, 'RANK', is_near_front and -1 or 1, 'MAXLEN', is_near_front and 2 * depth or 0)
    if not index then redis.call('DEL', mark) end
    return index and length - index or 0
  end

  local function take_from_behind(queue)
    local list, mark = list_of(queue), mark_of(queue)
    local length = redis.call('LLEN', list)
    local start = depth_of(queue)
    local depth, bytes, taken, last = start, 0, 0, nil
    local is_far = queue ~= beside and math.min(start, length - start) > ${FAR}
    while depth < length and (is_far or room() > 0) and depth - start < ${MOST_ENTRIES} and bytes < ${MOST_BYTES} do
      local chunk = redis.call('LRANGE', list, -depth - ${CHUNK}, -depth - 1)
      for index = #chunk, 1, -1 do
        if room() == 0 and not is_far then break end
        depth, bytes = depth + 1, bytes + #chunk[index]
        if is_taken(chunk[index], queue) then
          -- Redis removes only by value, and one pass for all of them is much cheaper than one each.
          redis.call('LSET', list, -depth, '${PREFIX}taken')
          taken = taken + 1
          if room() > 0 then order.payloads[#order.payloads + 1] = chunk[index] else enqueue(beside, chunk[index]) end
        else
          last = { 'depth', depth - taken, 'last', chunk[index] }
        end
      end
    end
    if taken > 0 then redis.call('LREM', list, 2 * depth < length and -taken or taken, '${PREFIX}taken') end
    if last then
      redis.call('HSET', mark, unpack(last))
      redis.call('PEXPIRE', mark, math.max(${SHORTEST_MARK_MS}, length * ${MARK_MS_PER_ENTRY}), 'NX')
    end
    if depth < length then order.next_in = ${BREATH_MS} end
  end

  -- A job of ours in front of the mark was put back, and is older than those that were moved from behind it.
  local first = redis.call('EXISTS', list_of(beside)) == 1 and redis.call('LINDEX', list_of(order.queue), -1)
  if first and is_taken(first, order.queue) and depth_of(order.queue) > 0 then take_from_front(order.queue) end

  for _, queue in ipairs({ beside, order.queue }) do
    if room() > 0 and take_from_front(queue) then take_from_behind(queue) end
  end`,
);

export function pickerFor({ ours, theirs, hasRuby }: Rule): Effect {
  const classes = Object.fromEntries([
    ...theirs.map((name) => [name, false]),
    ...ours.map((name) => [name, true]),
  ]) as object;
  const text = JSON.stringify({ classes, ruby: hasRuby });
  return pick(text, sha1(text).slice(0, 12));
}
