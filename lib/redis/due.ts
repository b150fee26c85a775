import { SMALLEST_MILLISECONDS } from "../wire/timestamps.js";
import type { Connection } from "./connection.js";
import { sidekiq } from "./keys.js";
import { NOW_MS, script } from "./script.js";

export type TimedSet = typeof sidekiq.schedule | typeof sidekiq.retry;

/** For each set in one call, since Redis serves nobody else while a script runs. */
const MOST_ENTRIES = 1_000;
const MOST_LEFT = 500;
const MOST_BYTES = 4 * 1024 * 1024;
const PAGE = 100;

/** Past this size, reading an entry is work for Node. */
const LONGEST_PLAIN = 4 * 1024;

/**
 * Gives the queue and the new text of a plain entry: one that lacks only its `enqueued_at`, as a scheduled job does.
 * cjson only reads it, since encoding would alter the arguments.
 */
const STAMP = `
local in_seconds = string.format(',"enqueued_at":%.3f}', now / 1000)
local in_milliseconds = string.format(',"enqueued_at":%d}', now)
local type, pcall, sub, decode = type, pcall, string.sub, cjson.decode

local function stamp(entry)
  if #entry > ${LONGEST_PLAIN} or sub(entry, -1) ~= '}' then return end
  local ok, job = pcall(decode, entry)
  if not ok or job.enqueued_at ~= nil or job.at ~= nil or type(job.created_at) ~= 'number' then return end
  if type(job.class) ~= 'string' or type(job.args) ~= 'table' or type(job.jid) ~= 'string' then return end
  if type(job.queue) ~= 'string' or job.queue == '' then return end
  return job.queue, sub(entry, 1, -2) .. (job.created_at < ${SMALLEST_MILLISECONDS} and in_seconds or in_milliseconds)
end`;

const PROMOTE = script(
  "moves",
  `${NOW_MS}
  local now = now_ms()
  ${STAMP}

  -- Moves the entries up to the first that stamp or its queue refuses, so that the order holds. Says how many.
  local function promote(set, entries)
    local moved, queue, batch = 0, nil, {}
    for index = 1, #entries + 1 do
      local next_queue, payload
      if entries[index] then next_queue, payload = stamp(entries[index]) end
      if queue and next_queue ~= queue then
        if type(redis.pcall('LPUSH', '${sidekiq.queue("")}' .. queue, unpack(batch))) ~= 'number' then break end
        redis.pcall('SADD', '${sidekiq.queues}', queue)
        moved, batch = index - 1, {}
      end
      if not payload then break end
      queue, batch[#batch + 1] = next_queue, payload
    end
    if moved > 0 then redis.call('ZREMRANGEBYRANK', set, 0, moved - 1) end
    return moved
  end

  local left, next_ms = {}, false
  for _, set in ipairs({ '${sidekiq.retry}', '${sidekiq.schedule}' }) do
    local first = redis.pcall('ZRANGE', set, 0, 0, 'WITHSCORES')[2]
    local wait = first and math.max(0, math.min(math.ceil(tonumber(first) * 1000 - now), 60000))
    if wait then next_ms = math.min(next_ms or wait, wait) end
    local others, seen, bytes = {}, 0, 0
    while wait == 0 and seen < ${MOST_ENTRIES} and #others < ${MOST_LEFT} and bytes < ${MOST_BYTES} do
      -- The first page is small, in case the entries are huge.
      local entries = redis.call('ZRANGEBYSCORE', set, '-inf', now / 1000, 'LIMIT', #others, seen == 0 and 4 or ${PAGE})
      if #entries == 0 then break end
      local moved = #others == 0 and promote(set, entries) or 0
      for index, entry in ipairs(entries) do
        if index > moved and (#others == 0 or bytes < ${MOST_BYTES}) then others[#others + 1] = entry end
        bytes = bytes + #entry
      end
      seen = seen + #entries
    end
    if #others > 0 then left[#left + 1] = { set, others } end
  end
  return { left, next_ms }`,
);

export interface Due {
  /** Due entries that are still in their set, oldest first, for the caller to edit and move. */
  readonly left: readonly { readonly set: TimedSet; readonly entries: readonly Buffer[] }[];
  /** Milliseconds until the earliest entry was due, if there was one. Zero means that there may be more. */
  readonly nextIn: number | undefined;
}

/** Looks for entries of `retry` and `schedule` that are due by Redis's clock, and promotes the plain ones on the spot. */
export async function promotePlainEntries(connection: Connection): Promise<Due> {
  const [left, nextIn] = await connection.run<[[Buffer, Buffer[]][], number | null]>(PROMOTE, [], { bytes: true });
  return {
    left: left.map(([set, entries]) => ({ set: set.toString() as TimedSet, entries })),
    nextIn: nextIn ?? undefined,
  };
}
