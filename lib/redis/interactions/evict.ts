import { keys, parts } from "./keys.js";

/** Lua that defines `evict(key)`, `oldest(index, spared)` and `keep_until(name, time)`. */
export const EVICT = `
local function evict(key)
  local record = '${keys.record}' .. key
  redis.call('UNLINK', record, ${Object.values(parts)
    .map((part) => `record .. '${part}'`)
    .join(", ")})
  redis.call('ZREM', '${keys.all}', key)
  if redis.call('ZREM', '${keys.withoutTasks}', key) == 1 then return end
  redis.call('ZREM', '${keys.withTasks}', key)
  local size = redis.call('HGET', '${keys.sizes}', key)
  if not size then return end
  redis.call('HDEL', '${keys.sizes}', key)
  redis.call('HINCRBY', '${keys.sizes}', 'total', -size)
end

local function oldest(index, spared)
  local first = redis.call('ZRANGE', index, 0, 1)
  if first[1] == spared then return first[2] end
  return first[1]
end

local function keep_until(name, time)
  if redis.call('PEXPIRETIME', name) < tonumber(time) then redis.call('PEXPIREAT', name, time) end
end`;

/** One write evicts no more than this, so that lowering a cap does not stall Redis. */
export const MOST_EVICTIONS = 1_000;
