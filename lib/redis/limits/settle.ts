/** The writes that commit as a limited job leaves a worker. */

import { defineEffect, type Effect } from "../effects.js";
import { sidekiq } from "../keys.js";
import { limits } from "./keys.js";
import { LANES, type Terms } from "./lanes.js";

const parkEffect = defineEffect<[id: string, limit: string, gap: string, most: string]>(
  "id, limit, gap, most",
  `${LANES}
  -- It has a permit if the reply that released it was lost, and the worker took it for a newcomer.
  local held, ticket = take_permit(job.claim)
  if held then save_and_wake(held) end

  local arrivals, digest = '${limits.arrivals("")}' .. job.queue, redis.sha1hex(job.payload)
  ticket = ticket or tonumber(redis.call('ZSCORE', arrivals, digest)) or next_ticket(1)
  redis.call('ZREM', arrivals, digest)

  local lane = load(id)
  local has_new_terms = lane.gap ~= tonumber(gap) or lane.most ~= tonumber(most)
  lane.limit, lane.gap, lane.most = limit, tonumber(gap), tonumber(most)
  if join_line(lane, job.queue, ticket, job.payload) or has_new_terms then save_and_wake(lane) end`,
);

/** Moves a job to its place in a lane's line. */
export function park(lane: string, { name, gap, most }: Terms): Effect {
  return parkEffect(lane, name, String(gap), String(most));
}

/** What a worker made of a job that was released to it. */
export interface Visit {
  /** If not, the job gives back its share of the rate. */
  readonly hasStarted: boolean;
  /** The job's limit in this worker's code, which is how a deploy reaches the jobs that already wait. */
  readonly terms: Terms | "unlimited" | "unknown class";
}

const freeEffect = defineEffect<[used: string, limit: string, gap: string, most: string]>(
  "used, limit, gap, most",
  `${LANES}
  local lane = take_permit(job.claim)
  if not lane then return end
  if used == '' then lane.last = lane.last - lane.gap end
  if lane.limit == limit or (limit == '' and gap == '0' and unkept_for(lane.limit, job.queue)) then
    lane.gap, lane.most = tonumber(gap), tonumber(most)
  end
  save_and_wake(lane)`,
);

export function freePermit({ hasStarted, terms }: Visit): Effect {
  const used = hasStarted ? "used" : "";
  if (typeof terms === "object") return freeEffect(used, terms.name, String(terms.gap), String(terms.most));
  return freeEffect(used, "", terms === "unlimited" ? "0" : "", "0");
}

/** Keeps the permit past the end of the claim, for a handler that has yet to return. See `tend`. */
export const keepPermit = defineEffect<[worker: string]>(
  "worker",
  `if redis.call('HEXISTS', '${limits.permits}', job.claim) == 1 then redis.call('HSET', '${limits.lingering}', job.claim, worker) end`,
);

const backEffect = defineEffect<[used: string, isUnknown: string]>(
  "used, is_unknown",
  `if not job.claim or redis.call('HEXISTS', '${limits.permits}', job.claim) == 0 then return end
  ${LANES}
  local lane, ticket = take_permit(job.claim)
  if not lane then return end
  if used == '' then lane.last = lane.last - lane.gap end
  -- A class that has left Node stays in the queue, for Ruby.
  local has_left = is_unknown ~= '' and unkept_for(lane.limit, job.queue)
  if not has_left and redis.call('LREM', '${sidekiq.queue("")}' .. job.queue, -1, job.payload) == 1 then
    join_line(lane, job.queue, ticket, job.payload)
  end
  save_and_wake(lane)`,
);

/**
 * Follows a put-back. A job with a permit gives it up, and goes on from the queue to its old place in line. There is
 * no visit for a job that is recovered, which may have started.
 */
export function backInLine(visit?: Visit): Effect {
  return backEffect(visit?.hasStarted === false ? "" : "used", visit?.terms === "unknown class" ? "unknown" : "");
}
