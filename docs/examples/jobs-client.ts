import assert from "node:assert/strict";
import { AsyncLocalStorage } from "node:async_hooks";
import { Client, close, configure, defineJob, PushError } from "ts-sidekiq";
import { startServer } from "ts-sidekiq/server";

const tenant = new AsyncLocalStorage<unknown>();
const Import = defineJob("Import", (file: string) => `${file} for ${String(tenant.getStore())}`);

configure({
  clientMiddleware: [
    (job, next) => {
      job.tenant ??= tenant.getStore();
      return next();
    },
  ],
  serverMiddleware: [(job, next) => tenant.run(job.tenant, next)],
});

const server = await startServer({ jobs: [Import] });
assert.equal(await tenant.run("acme", () => Import.dispatch("users.csv").wait("10s")), "users.csv for acme");
await server.stop();

const archive = new Client({ redis: { url: process.env.REDIS_URL, db: 1 } });
await Import.set({ client: archive }).performAsync("users.csv");
await archive.push({ class: "AnyJob", args: [] });

const unsent: string[] = [];
configure({ redis: { url: `unix://${import.meta.dirname}/no-such-redis.sock` } });

try {
  await Import.performAsync("users.csv");
} catch (error) {
  if (error instanceof PushError && !error.mayHaveBeenPushed) unsent.push("users.csv");
  else throw error;
}

assert.deepEqual(unsent, ["users.csv"]);
await close();
