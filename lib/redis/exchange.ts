import { DAY_MS } from "../base/duration.js";
import type { Connection } from "./connection.js";
import { Arguments, Carrier, merge, type Effect } from "./effects.js";
import { fleet, sidekiq } from "./keys.js";

const STAT_SECONDS = 5 * 365 * 24 * 60 * 60;

/** A job in a worker's in-flight hash. */
export interface Claim {
  /** Its field there: a number that only rises, a colon, and the queue. */
  readonly slot: string;
  readonly number: number;
  readonly queue: string;
  readonly bytes: Buffer;
  /** How many workers have died holding it. */
  readonly crashes: number;
  /** Whether a source gave it from a feature's own place, and not from the queue. Unknown if a reply was lost. */
  readonly isReleased?: boolean;
  /** See `Demand.screen`. */
  readonly hasPassedScreen?: boolean;
}

/** How a claim ends. Nothing of it is applied unless the worker still holds the claim. */
export interface Settlement {
  readonly claim: Claim;
  readonly tally: "processed" | "failed" | "none";
  /** Puts the job where it goes next. If this fails, the job stays in flight. */
  readonly move?: Effect;
  readonly effects?: readonly Effect[];
}

export interface Demand {
  readonly count: number;
  /** Each queue first gives up to its share. They then make up any shortfall, in this order. */
  readonly queues: readonly { readonly name: string; readonly share: number }[];
  /**
   * Fetches instead of RPOP, for a feature that keeps jobs of its own. Its `job` is an order: `queue`, `most`, and
   * `claim(index)`, which names a job's claim as `job.claim` will in the effects that settle it. It appends to
   * `payloads`, its own jobs first, and counts those in `released`. It may set `next_in`: when to ask again, in ms.
   * It takes jobs from the queue itself with `pop(most)`, which gives a list.
   */
  readonly source?: Effect;
  /** By queue: what chooses among its jobs, in place of RPOP. Its order has `queue`, `most`, `payloads` and `next_in`. */
  readonly pickers?: ReadonlyMap<string, { readonly effect: Effect }>;
  /** Sees what was fetched, which can save a feature a round trip. For each of `job.payloads` it may set `job.passed` to 1. */
  readonly screen?: Effect;
}

export interface Exchange {
  readonly identity: string;
  /** The hash must hold `turn`, and is left with `nextTurn`. See membership.ts. */
  readonly turn: string;
  readonly nextTurn: string;
  readonly settlements: readonly Settlement[];
  readonly firstSlot: number;
  readonly demand: Demand;
}

export interface Fetched {
  readonly claims: Claim[];
  readonly paused: readonly string[];
  /** Milliseconds until the source may have more. */
  readonly nextIn: number | undefined;
}

/** A claim's name across the fleet. */
export function claimName(identity: string, { slot }: Claim): string {
  return `${fleet.inFlight(identity)} ${slot}`;
}

/** Lua that takes the settlements and writes them, with Sidekiq's counters. */
const SETTLE = `
local processed, failed = 0, 0

-- Jobs that simply finished.
local finished = tonumber(take())
if finished > 0 then processed = redis.call('HDEL', in_flight, unpack(ARGV, cursor + 1, cursor + finished)) end
cursor = cursor + finished
apply_all(take_effects(), {})

-- Jobs with more to write.
for _ = 1, tonumber(take()) do
  local slot, tally, move, effects = take(), take(), take_effects()[1], take_effects()
  local job = { queue = string.match(slot, ':(.*)'), payload = redis.call('HGET', in_flight, slot), claim = in_flight .. ' ' .. slot }
  if job.payload and (not move or apply(move, job)) then
    redis.call('HDEL', in_flight, slot)
    apply_all(effects, job)
    if tally ~= 'none' then processed = processed + 1 end
    if tally == 'failed' then failed = failed + 1 end
  end
end

local function count(key, amount)
  if amount == 0 then return end
  redis.pcall('INCRBY', key, amount)
  if redis.pcall('INCRBY', key .. ':' .. day, amount) == amount then redis.call('EXPIRE', key .. ':' .. day, ${STAT_SECONDS}) end
end
count('${sidekiq.stat("processed")}', processed)
count('${sidekiq.stat("failed")}', failed)`;

/** Lua that takes the source and the pickers, and defines `pop(queue, most)`: payloads, and how many were released. */
const POP = `
local source, pickers, next_in = take_effects()[1], {}, false
for _ = 1, tonumber(take()) do
  local queue = take()
  pickers[queue] = take_effects()[1]
end

local function place(effect, order)
  apply(effect, order)
  if order.next_in then next_in = math.min(next_in or order.next_in, order.next_in) end
  return order.payloads
end

local function pop_queued(queue, most)
  if pickers[queue] then return place(pickers[queue], { queue = queue, most = most, payloads = {} }) end
  local ok, payloads = attempt(redis.call, 'RPOP', '${sidekiq.queue("")}' .. queue, most)
  return ok and payloads or {}
end

local function pop(queue, most)
  if not source then return pop_queued(queue, most), 0 end
  local order = { queue = queue, most = most, payloads = {}, released = 0 }
  function order.pop(count) return pop_queued(queue, count) end
  function order.claim(index) return string.format('%s %d:%s', in_flight, number + index - 1, queue) end
  place(source, order)
  return order.payloads, order.released
end`;

/** Lua that takes the demand, and moves jobs into the hash as it passes the turn on. */
const FETCH = `
local number, wanted = tonumber(take()), tonumber(take())
local fields, size, batches, paused, open = { 'turn', next_turn }, 2, {}, {}, {}
${POP}

-- Says whether the queue may have more.
local function fetch(queue, most)
  most = math.min(most, wanted)
  if most == 0 then return true end
  local payloads, released = pop(queue, most)
  if #payloads == 0 then return false end
  local suffix = ':' .. queue
  for index = 1, #payloads do
    fields[size + 1], fields[size + 2] = string.format('%d', number) .. suffix, payloads[index]
    size, number = size + 2, number + 1
  end
  wanted = wanted - #payloads
  batches[#batches + 1] = { queue, payloads, released }
  return #payloads == most
end

local any_paused = wanted > 0 and redis.call('EXISTS', '${sidekiq.paused}') == 1
while cursor < #ARGV do
  local queue, share = take(), tonumber(take())
  if any_paused and redis.pcall('SISMEMBER', '${sidekiq.paused}', queue) == 1 then paused[#paused + 1] = queue
  elseif fetch(queue, share) then open[#open + 1] = queue end
end
for _, queue in ipairs(open) do fetch(queue, wanted) end
redis.call('HSET', in_flight, unpack(fields))`;

const EXCHANGE = new Carrier(
  "moves",
  `local in_flight, turn, next_turn, day = take(), take(), take(), take()
  if redis.call('HGET', in_flight, 'turn') ~= turn then return false end
  ${SETTLE}
  local screen = take_effects()[1]
  ${FETCH}

  local screened = { payloads = {}, passed = {} }
  if screen and size > 2 then
    for index = 2, size / 2 do screened.payloads[index - 1], screened.passed[index - 1] = fields[2 * index], 0 end
    apply(screen, screened)
  end

  local crashes = {}
  if size > 2 and redis.call('EXISTS', '${fleet.crashes}') == 1 then
    for index = 4, size, 2 do crashes[#crashes + 1] = redis.sha1hex(fields[index]) end
    crashes = redis.call('HMGET', '${fleet.crashes}', unpack(crashes))
  end
  return { batches, paused, crashes, next_in, screened.passed }`,
);

/** Lua's `unpack` fails at 8,000 values, and Redis serves nobody else while a script runs. */
export const MOST_PER_EXCHANGE = 1_000;

type Reply = [
  batches: [queue: Buffer, payloads: Buffer[], released: number][],
  paused: Buffer[],
  crashes: (Buffer | null)[],
  nextIn: number | null,
  passed: (0 | 1)[],
];

/**
 * Settles finished jobs and fetches new ones in one step, so that a job is always in exactly one place.
 * Gives undefined, and does nothing, if it is not this caller's turn.
 */
export async function exchange(connection: Connection, request: Exchange): Promise<Fetched | undefined> {
  const reply = await EXCHANGE.run<Reply | null>(connection, argumentsOf(request), { bytes: true });
  if (reply === null) return undefined;

  const [batches, paused, crashes, nextIn, passed] = reply;
  const claims: Claim[] = [];
  for (const [name, payloads, released] of batches) {
    const firstQueued = claims.length + released;
    const queue = name.toString();
    for (const bytes of payloads) {
      const number = request.firstSlot + claims.length;
      claims.push({
        slot: `${number}:${queue}`,
        number,
        queue,
        bytes,
        crashes: crashes.length === 0 ? 0 : Number(crashes[claims.length]?.toString() ?? 0),
        isReleased: claims.length < firstQueued,
        hasPassedScreen: passed.length > 0 && passed[claims.length] === 1,
      });
    }
  }
  return { claims, paused: paused.map(String), nextIn: nextIn ?? undefined };
}

function argumentsOf({ identity, turn, nextTurn, settlements, firstSlot, demand }: Exchange): Arguments {
  const finished: string[] = [];
  const shared: Effect[] = [];
  const others: Settlement[] = [];
  for (const settlement of settlements) {
    const { tally, move, effects } = settlement;
    if (tally === "processed" && !move && (!effects || effects.every(({ shares }) => shares !== undefined))) {
      finished.push(settlement.claim.slot);
      if (effects) shared.push(...effects);
    } else {
      others.push(settlement);
    }
  }

  const args = new Arguments().add(fleet.inFlight(identity), turn, nextTurn, today());
  args
    .add(String(finished.length), ...finished)
    .addEffects(merge(shared))
    .add(String(others.length));
  for (const { claim, tally, move, effects } of others)
    args
      .add(claim.slot, tally)
      .addEffects(move && [move])
      .addEffects(effects);
  args.addEffects(demand.screen && [demand.screen]);
  args.add(String(firstSlot), String(demand.count)).addEffects(demand.source && [demand.source]);
  args.add(String(demand.pickers?.size ?? 0));
  for (const [queue, { effect }] of demand.pickers ?? []) args.add(queue).addEffects([effect]);
  for (const { name, share } of demand.queues) args.add(name, String(share));
  return args;
}

let day = { number: 0, name: "" };

/** In UTC, as YYYY-MM-DD. Formatting a date takes a tenth of the time of a small exchange. */
function today(): string {
  const number = Math.floor(Date.now() / DAY_MS);
  if (day.number !== number) day = { number, name: new Date(number * DAY_MS).toISOString().slice(0, 10) };
  return day.name;
}
