// How to start each system's agent, and where it keeps its jobs in Redis.
import { fileURLToPath } from "node:url";
import { sum } from "./workloads.js";

export const OURS = "ts-sidekiq";
export const PEERS = ["bullmq", "bee-queue", "sidekiq"];

const local = (path) => new URL(path, import.meta.url);
const node = (adapter) => [process.execPath, fileURLToPath(local("agent/main.js")), local(adapter).href];
const ruby = (script) => [...(process.env.SIDEKIQ_RUBY || "ruby").trim().split(/\s+/), fileURLToPath(local(script))];

const sidekiqKeys = {
  waiting: (queue) => `queue:${queue}`,
  scheduled: () => "schedule",
  retrying: () => "retry",
  // Ruby's fetch is a plain pop, with nothing to acknowledge.
  inFlight: () => 0,
};

const prefixedKeys = (prefix, waiting) => ({
  waiting: (queue) => `${prefix}:${queue}:${waiting}`,
  scheduled: (queue) => `${prefix}:${queue}:delayed`,
  retrying: (queue) => `${prefix}:${queue}:delayed`,
  inFlight: (redis, queues) => total(queues, (queue) => redis.lLen(`${prefix}:${queue}:active`)),
});

const total = async (items, count) => sum(await Promise.all(items.map(count)));

export const systems = {
  [OURS]: {
    command: node("own/ts-sidekiq.js"),
    ...sidekiqKeys,
    async inFlight(redis) {
      // Imported here, so that the peers run without a build.
      const { fleet } = await import("#lib/redis/keys.js");
      // Each hash also says whose turn it is.
      const held = async (identity) => Math.max(0, (await redis.hLen(fleet.inFlight(identity))) - 1);
      return total(await redis.zRange(fleet.leases, 0, -1), held);
    },
  },
  lpush: { command: node("own/lpush.js"), ...sidekiqKeys },
  bullmq: { command: node("peers/bullmq.js"), ...prefixedKeys("bull", "wait") },
  "bee-queue": { command: node("peers/bee-queue.js"), ...prefixedKeys("bq", "waiting") },
  sidekiq: { command: ruby("peers/sidekiq.rb"), ...sidekiqKeys },
};

/** Counts a system's jobs in Redis. */
export function census(redis, system, queues) {
  const keys = systems[system];
  const waiting = () => total(queues, (queue) => redis.lLen(keys.waiting(queue)));
  return {
    waiting,
    unacknowledged: async () => (await waiting()) + (await keys.inFlight(redis, queues)),
    scheduled: () => redis.zCard(keys.scheduled(queues[0])),
    retrying: () => redis.zCard(keys.retrying(queues[0])),
  };
}
