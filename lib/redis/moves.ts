/** The places that a job can go when it leaves a worker or a sorted set. */

import { defineEffect, type Effect } from "./effects.js";
import { sidekiq } from "./keys.js";
import type { Arg } from "./link.js";

/** Lua that defines `enqueue(queue, payload, front)`. */
export const ENQUEUE = `
local listed = {}
local function enqueue(queue, payload, front)
  redis.call(front and 'RPUSH' or 'LPUSH', '${sidekiq.queue("")}' .. queue, payload)
  listed[queue] = listed[queue] or redis.pcall('SADD', '${sidekiq.queues}', queue)
end`;

/** Back to the front of the queue it came from, byte for byte. */
export const putBack: Effect = defineEffect("", `${ENQUEUE} enqueue(job.queue, job.payload, true)`)();

export const toQueue = defineEffect<[queue: string, payload: Arg]>(
  "queue, payload",
  `${ENQUEUE} enqueue(queue, payload)`,
);

export const toSortedSet = defineEffect<[set: string, score: string, payload: Arg]>(
  "set, score, payload",
  "redis.call('ZADD', set, score, payload)",
);

export function toRetry(payload: Arg, dueMs: number): Effect {
  return toSortedSet(sidekiq.retry, String(dueMs / 1000), payload);
}

/** Trimmed by Redis's clock: a host that runs ahead must not age out what Ruby keeps here. */
export const toDead = defineEffect<[payload: Arg, keptSeconds: string, mostKept: string]>(
  "payload, kept_seconds, most_kept",
  `local now = now_ms() / 1000
  redis.call('ZADD', '${sidekiq.dead}', now, payload)
  redis.call('ZREMRANGEBYSCORE', '${sidekiq.dead}', '-inf', now - kept_seconds)
  redis.call('ZREMRANGEBYRANK', '${sidekiq.dead}', 0, -1 - most_kept)`,
);

export const toDeadUntrimmed = defineEffect<[payload: Arg]>(
  "payload",
  `redis.call('ZADD', '${sidekiq.dead}', now_ms() / 1000, payload)`,
);
