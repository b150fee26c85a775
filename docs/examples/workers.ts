import assert from "node:assert/strict";
import { EventEmitter, once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { configure, currentJob, defineJob, FatalJobError, logger } from "ts-sidekiq";
import { DeadSet, RetrySet } from "ts-sidekiq/api";
import { startServer } from "ts-sidekiq/server";

const events = new EventEmitter();

class RateLimited extends Error {}

async function callProvider(accountId: number): Promise<void> {
  if (accountId === 404) throw new FatalJobError("The account no longer exists");
  throw new RateLimited("Too many requests");
}

async function download(_url: string, { signal }: { signal: AbortSignal }): Promise<void> {
  await sleep(60_000, undefined, { signal });
}

export const Sync = defineJob("Sync", callProvider, {
  queue: "critical",
  retry: 5,
  retryIn: (count, error) => (error instanceof RateLimited ? `${count + 1}m` : undefined),
  retriesExhausted: (job, error) => logger.error({ err: error }, `gave up on ${job.jid}`),
});

export const Fetch = defineJob("Fetch", (url: string) => download(url, { signal: currentJob()!.signal }), {
  timeout: "200ms",
});

configure({
  onStartup: () => logger.info("connect to the database here"),
  onShutdown: () => logger.info("and close it here"),
  onError: (error, { during, job }) => events.emit(`error in ${job?.class ?? during}`, error),
  onDeath: (job, error) => events.emit("death", job, error),
});

const server = await startServer({
  jobs: [Sync, Fetch],
  queues: [["critical", 3], "default"],
  concurrency: 20,
});
process.once("SIGTERM", () => void server.stop());

const outcomes = Promise.all([once(events, "death"), once(events, "error in Fetch")]);
await Promise.all([Sync.performAsync(7), Sync.performAsync(404), Fetch.performAsync("https://slow.example")]);
const [[dead], [timeout]] = await outcomes;
await server.stop();

assert.deepEqual([dead.args, timeout.name], [[404], "JobTimeoutError"]);
assert.deepEqual([await new RetrySet().size(), await new DeadSet().size()], [2, 1]);
