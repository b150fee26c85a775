// The floor for one enqueue: a ready-made payload, pushed by the Redis client that ts-sidekiq uses.
import { createClient } from "redis";

export async function open({ url, queues: [queue] }) {
  const redis = await createClient({ url }).connect();
  const time = Date.now() / 1000;
  const job = {
    class: "Bench",
    args: [1],
    queue,
    jid: "0".repeat(24),
    retry: true,
    created_at: time,
    enqueued_at: time,
  };
  const command = ["LPUSH", `queue:${queue}`, JSON.stringify(job)];
  return { push: () => redis.sendCommand(command) };
}
