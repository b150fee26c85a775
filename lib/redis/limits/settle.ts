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

const freeEffect = defineEffect<[used: string, limit: string, gap: string, most: string]>(
  "used, limit, gap, most",
  `${LANES}
  local lane = take_permit(job.claim)
  if not lane then return end
  if used == '' then lane.last = lane.last - lane.gap end
  if lane.limit == limit then lane.gap, lane.most = tonumber(gap), tonumber(most) end
  save_and_wake(lane)`,
);

/**
 * Gives back a job's permit, and its share of the rate too if it never started. The lane takes on the terms that
 * the job ran under, which is how a deploy reaches the jobs that already wait.
 */
export function freePermit(hasStarted: boolean, terms: Terms | undefined): Effect {
  return freeEffect(hasStarted ? "used" : "", terms?.name ?? "", String(terms?.gap ?? 0), String(terms?.most ?? 0));
}

/** Keeps the permit past the end of the claim, for a handler that has yet to return. See `tend`. */
export const keepPermit = defineEffect<[worker: string]>(
  "worker",
  `if redis.call('HEXISTS', '${limits.permits}', job.claim) == 1 then redis.call('HSET', '${limits.lingering}', job.claim, worker) end`,
);

/** Follows a put-back. A job with a permit gives it up, and goes on from the queue to its old place in line. */
export const backInLine: Effect = defineEffect(
  "",
  `if not job.claim or redis.call('HEXISTS', '${limits.permits}', job.claim) == 0 then return end
  ${LANES}
  local lane, ticket = take_permit(job.claim)
  if not lane then return end
  if redis.call('LREM', '${sidekiq.queue("")}' .. job.queue, -1, job.payload) == 1 then join_line(lane, job.queue, ticket, job.payload) end
  save_and_wake(lane)`,
)();
