import assert from "node:assert/strict";
import { Client, defineJob } from "ts-sidekiq";
import { startServer } from "ts-sidekiq/server";

const Sync = defineJob("Sync", (accountId: number) => `synced ${accountId}`);

// Two dbs stand in for two servers.
const servers = [0, 1].map((db) => ({ url: process.env.REDIS_URL, db }));

const clients = servers.map((redis) => new Client({ redis }));
const workers = await Promise.all(servers.map((redis) => startServer({ jobs: [Sync], redis })));

const accountId = 7;
const run = await Sync.set({ client: clients[accountId % clients.length] }).dispatch(accountId);

assert.equal(await run.wait("30s"), "synced 7");
assert.ok(workers.every((worker) => worker.health().ready));
await Promise.all(workers.map((worker) => worker.stop()));
