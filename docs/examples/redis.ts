import assert from "node:assert/strict";
import { Client, configure, defineJob, PushError } from "ts-sidekiq";
import { startServer } from "ts-sidekiq/server";

const Ping = defineJob("Ping", () => "pong");

configure({ redis: { url: process.env.REDIS_URL, timeout: "2s" } });

// A client connects on first use, so these two reach nothing here.
const secure = new Client({
  redis: { url: "rediss://jobs:secret@redis.example:6380/0", tls: { ca: process.env.REDIS_CA } },
});

const watched = new Client({
  redis: {
    password: process.env.REDIS_PASSWORD, // the primary's
    sentinel: {
      name: "jobs",
      nodes: [
        { host: "sentinel-1.example", port: 26379 },
        { host: "sentinel-2.example", port: 26379 },
      ],
      password: process.env.SENTINEL_PASSWORD,
    },
  },
});
await Promise.all([secure.close(), watched.close()]);

const server = await startServer({ jobs: [Ping] });
assert.equal(await Ping.dispatch().wait("30s"), "pong");
await server.stop();

configure({ redis: { url: `unix://${import.meta.filename}.sock` } });
let isSafeToRepeat = false;
try {
  await Ping.performAsync();
} catch (error) {
  if (!(error instanceof PushError)) throw error;
  isSafeToRepeat = !error.mayHaveBeenPushed;
}
assert.ok(isSafeToRepeat);
