import { defineEffect, type Effect } from "../effects.js";
import { sidekiq } from "../keys.js";
import { limits } from "./keys.js";
import { LANES, TICKET_DIGITS } from "./lanes.js";

/** Timers are late, and a rate would fall short if that were not made up. A longer delay is downtime, and earns nothing. */
const CATCH_UP_MS = 50;

/** A start that is due takes along those due this soon after it, since no timer could tell them apart. */
const BATCH_MS = 2;

/** How long later jobs wait for one that a worker has fetched but not parked. Past this, that worker is stuck or dead. */
const ORDER_PATIENCE_MS = 2_000;
const ORDER_POLL_MS = 10;

/** Whoever frees a permit takes the next job in the same step. The others look this often, in case it had no room. */
const FULL_POLL_MS = 250;

/** Long enough for a job to keep its ticket through the recovery of its worker. */
const ARRIVAL_SECONDS = 600;

const source = defineEffect<[classes: string, own: string]>(
  "classes, own",
  `${LANES}
  local order, queue, payloads = job, job.queue, job.payloads
  local due, arrivals, list = '${limits.due("")}' .. queue, '${limits.arrivals("")}' .. queue, '${sidekiq.queue("")}' .. queue

  local soonest = 1

  local function allowance(lane, wanted)
    if lane.most > 0 then wanted = math.min(wanted, lane.most - lane.running) end
    if lane.gap == 0 then return wanted end
    if now - (lane.last + lane.gap) > ${CATCH_UP_MS} then lane.last = now - lane.gap end
    local late = now - (lane.last + lane.gap)
    return late < -0.001 and 0 or math.min(wanted, 1 + math.floor((late + ${BATCH_MS}) / lane.gap))
  end

  local function release(lane, wanted, before)
    local is_foreign = not own[lane.limit]
    local count = is_foreign and 0 or allowance(lane, wanted)
    if is_foreign then soonest = ${FULL_POLL_MS} end
    local entries = count > 0 and redis.call('ZRANGEBYSCORE', line_of(lane, queue), '-inf', before, 'LIMIT', 0, count) or {}
    if #entries > 0 then
      local permits = {}
      for index, entry in ipairs(entries) do
        payloads[#payloads + 1] = string.sub(entry, ${TICKET_DIGITS + 1})
        permits[2 * index - 1], permits[2 * index] = order.claim(#payloads), string.sub(entry, 1, ${TICKET_DIGITS}) .. lane.id
      end
      order.released = #payloads
      leave_line(lane, queue, 0, #entries - 1, #entries)
      redis.call('HSET', '${limits.permits}', unpack(permits))
      lane.running, lane.last = lane.running + #entries, lane.gap > 0 and lane.last + #entries * lane.gap or now
      save(lane)
    end
    -- To the back, so that lanes take turns.
    if lane.queues[queue] then redis.call('ZADD', due, due_at(lane), lane.id) else redis.call('ZREM', due, lane.id) end
  end

  local function release_due()
    -- The queue gets half of the fetch, or a busy lane could keep other keys from ever reaching theirs.
    local room = math.max(order.most - redis.call('LLEN', list), math.floor((order.most + now_us % 2) / 2))
    -- Two workers race to park what they fetched, so no job starts while an earlier one is still on its way.
    local oldest = redis.call('ZRANGEBYSCORE', arrivals, now_us - ${ORDER_PATIENCE_MS * 1000}, '+inf', 'WITHSCORES', 'LIMIT', 0, 1)[2]
    if oldest then soonest = ${ORDER_POLL_MS} end
    own = cjson.decode(own)
    local ids = redis.call('ZRANGEBYSCORE', due, '-inf', now, 'LIMIT', 0, room)
    for index, id in ipairs(ids) do
      release(load(id), math.ceil((room - #payloads) / (#ids - index + 1)), oldest and '(' .. oldest or '+inf')
    end
    if #payloads > 0 then soonest = 1 end
  end

  local function until_due()
    local first = redis.call('ZRANGE', due, 0, 0, 'WITHSCORES')[2]
    return first and (first == 'inf' and ${FULL_POLL_MS} or math.min(tonumber(first) - now, ${FULL_POLL_MS}))
  end

  -- Looks for the field rather than parse the payload. A match inside the args only makes others wait a moment.
  local function names(payload, field, limited)
    local _, last = string.find(payload, field, 1, true)
    while last do
      if limited[string.match(payload, '^[^"]*', last + 1)] then return true end
      _, last = string.find(payload, field, last + 1, true)
    end
  end

  local function give_tickets()
    local limited, digests, entries = cjson.decode(classes), {}, {}
    for index = order.released + 1, #payloads do
      local payload = payloads[index]
      if names(payload, 'class":"', limited) or names(payload, 'wrapped":"', limited) then digests[#digests + 1] = redis.sha1hex(payload) end
    end
    if #digests == 0 then return end
    local first = next_ticket(#digests)
    for index, digest in ipairs(digests) do entries[2 * index - 1], entries[2 * index] = first + index - 1, digest end
    redis.call('ZREMRANGEBYSCORE', arrivals, '-inf', now_us - ${ARRIVAL_SECONDS * 1e6})
    -- NX: a job that was put back keeps the ticket it had.
    redis.call('ZADD', arrivals, 'NX', unpack(entries))
    redis.call('EXPIRE', arrivals, ${ARRIVAL_SECONDS})
  end

  local wait = until_due()
  if wait and wait <= 0 then
    release_due()
    wait = until_due()
  end
  order.next_in = wait and math.max(soonest, math.ceil(wait))

  if #payloads == order.most then return end
  for _, payload in ipairs(order.pop(order.most - #payloads)) do payloads[#payloads + 1] = payload end
  if #payloads > order.released then give_tickets() end`,
);

/**
 * Fetches from the queue, and from the lanes of a worker's `own` limits that are due. Another service may share the
 * queue. Jobs of `classes` get a ticket as they leave the queue.
 */
export function limitedSource(classes: Iterable<string>, own: Iterable<string>): Effect {
  return source(asTable(classes), asTable(own));
}

function asTable(names: Iterable<string>): string {
  return JSON.stringify(Object.fromEntries([...names].map((name) => [name, true])));
}
