/**
 * The Lua that every operation on limits is written with.
 *
 * A limited job is fetched twice. From its queue, it gets a ticket and goes to a worker only to have its key worked
 * out, and is parked in that lane's line. From the line, it goes straight to a worker with a free slot, and takes a
 * permit in the same step. So a permit is always held by a worker, and whatever ends the claim gives it back.
 */

import { fleet } from "../keys.js";
import { limits } from "./keys.js";

/** A limit as Redis knows it. Zero means no bound. */
export interface Terms {
  readonly name: string;
  /** Milliseconds between two starts. */
  readonly gap: number;
  /** How many jobs may run at once. */
  readonly most: number;
}

/** A ticket is a time in microseconds, made unique. It is written before the payload, as two may be the same. */
export const TICKET_DIGITS = 16;

export const LANES = `
local time = redis.call('TIME')
local now_us = time[1] * 1000000 + time[2]
local now = now_us / 1000

local function next_ticket(count)
  local first = math.max(now_us, (tonumber(redis.call('GET', '${limits.ticket}')) or 0) + 1)
  redis.call('SET', '${limits.ticket}', first + count - 1, 'EX', 600)
  return first
end

local function line_of(lane, queue) return '${limits.line}' .. lane.id .. queue end

-- 'last' is when the latest start was due, and 'queues' are those with a line.
local function load(id)
  local lane = { id = id, key = '${limits.lane("")}' .. id, gap = 0, most = 0, running = 0, last = 0, queues = {} }
  local fields = redis.call('HGETALL', lane.key)
  for index = 1, #fields, 2 do
    local name, value = fields[index], fields[index + 1]
    if name == 'limit' then lane.limit = value
    elseif value == 'line' then lane.queues[string.sub(name, 2)] = true
    else lane[name] = tonumber(value) end
  end
  return lane
end

local function is_idle(lane) return lane.running == 0 and not next(lane.queues) end
local function is_full(lane) return lane.most > 0 and lane.running >= lane.most end
local function due_at(lane) return is_full(lane) and '+inf' or math.max(now, lane.last + lane.gap) end

local function save(lane)
  local rest = math.ceil(lane.last + lane.gap - now)
  if is_idle(lane) and rest <= 0 then return redis.call('DEL', lane.key) end
  redis.call('HSET', lane.key, 'limit', lane.limit, 'gap', lane.gap, 'most', lane.most, 'running', lane.running, 'last', lane.last)
  if is_idle(lane) then redis.call('PEXPIRE', lane.key, rest) end
end

-- LT, so that a lane which is already due keeps its turn.
local function save_and_wake(lane)
  save(lane)
  for queue in pairs(lane.queues) do redis.call('ZADD', '${limits.due("")}' .. queue, 'LT', due_at(lane), lane.id) end
end

-- For how long no live worker of this queue has had the limit, or nil while one has.
local function unkept_for(limit, queue)
  local seen, keeper = string.match(redis.call('HGET', '${limits.keepers}', limit .. '\\n' .. queue) or '0 ', '(%d+) (.*)')
  if not redis.call('ZSCORE', '${fleet.leases}', keeper) then return now - seen end
end

local function count_waiting(lane, queue, change)
  local field = lane.limit .. '\\n' .. queue
  if redis.call('HINCRBY', '${limits.waiting}', field, change) <= 0 then redis.call('HDEL', '${limits.waiting}', field) end
end

-- Says whether the line is new, in which case the lane has changed.
local function join_line(lane, queue, ticket, payload)
  redis.call('ZADD', line_of(lane, queue), ticket, string.format('%0${TICKET_DIGITS}d', ticket) .. payload)
  count_waiting(lane, queue, 1)
  if lane.queues[queue] then return false end
  -- Time with nobody waiting earns nothing.
  if not next(lane.queues) then lane.last = math.max(lane.last, now - lane.gap) end
  lane.queues[queue] = true
  redis.call('HSET', lane.key, ':' .. queue, 'line')
  redis.call('PERSIST', lane.key)
  return true
end

local function leave_line(lane, queue, from, to, count)
  redis.call('ZREMRANGEBYRANK', line_of(lane, queue), from, to)
  count_waiting(lane, queue, -count)
  if redis.call('EXISTS', line_of(lane, queue)) == 1 then return end
  lane.queues[queue] = nil
  redis.call('HDEL', lane.key, ':' .. queue)
  redis.call('ZREM', '${limits.due("")}' .. queue, lane.id)
end

-- Gives the lane, which the caller must save, and the job's ticket.
local function take_permit(claim)
  local permit = redis.call('HGET', '${limits.permits}', claim)
  if not permit then return end
  redis.call('HDEL', '${limits.permits}', claim)
  local lane = load(string.sub(permit, ${TICKET_DIGITS + 1}))
  if not lane.limit then return end
  lane.running = math.max(0, lane.running - 1)
  return lane, tonumber(string.sub(permit, 1, ${TICKET_DIGITS}))
end`;
