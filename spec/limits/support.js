import assert from "node:assert/strict";
import { Client } from "ts-sidekiq";
import { limits } from "#lib/redis/limits/keys.js";
import { countWaiting } from "#lib/redis/limits/waiting.js";
import { sharing } from "#lib/redis/ruby/keys.js";
import { eventually } from "../support/eventually.js";

export const connectionTo = (redis) => new Client({ redis: { url: redis.url } }).connection;

export async function waiting(redis) {
  return (await countWaiting(connectionTo(redis))).reduce((sum, row) => sum + row.waiting, 0);
}

export const untilWaiting = (redis, count) => eventually(async () => assert.equal(await waiting(redis), count));

/** Until nothing of the limits is left in Redis but what has a TTL. */
export function untilTidy(redis) {
  return eventually(async () => {
    for (const key of await redis.client.keys("ts-sidekiq:limit:*"))
      assert.notEqual(await redis.client.pTTL(key), -1, key);
  });
}

/** As if the workers that have stopped had been gone for too long to be expected back. */
export const forgetPastWorkers = (redis) => redis.client.del([limits.keepers, sharing.sharers]);
