// A worker inside the spec's own process, on the Redis of `useRedis`. All of it is undone after the test.
//
//   const logs = captureLogs();                          // parsed lines, as they are written
//   const server = await serve({ jobs: [HardJob] });     // silent unless the logs are captured
//   const server = await work([HardJob]);                // the same
//   configureForTest({ onDeath });
//   await pushRaw(redis, '{"class":"HardJob","args":[]}');
//   const [{ job, text, score }] = await waitForEntries(redis, "retry", 1);
//   await makeDue(redis, "retry");
import assert from "node:assert/strict";
import { pino } from "pino";
import { configure } from "ts-sidekiq";
import { startServer } from "ts-sidekiq/server";
import { config } from "#lib/client/config.js";
import { onCleanup } from "./cleanup.js";
import { eventually } from "./eventually.js";

export function configureForTest(options) {
  const before = Object.fromEntries(Object.keys(options).map((name) => [name, config[name]]));
  configure(options);
  onCleanup(() => configure(before));
}

export function captureLogs(level = "info") {
  const logs = [];
  configureForTest({ logger: pino({ level }, { write: (line) => logs.push(JSON.parse(line)) }) });
  return logs;
}

export async function serve(options) {
  if (!config.logger) captureLogs("silent");
  const server = await startServer({ timeout: "1s", ...options });
  onCleanup(() => server.stop());
  return server;
}

export const work = (jobs, options) => serve({ jobs, ...options });

/** An object is completed to a job of the class "Probe". Text and bytes go as they are. */
export async function pushRaw(redis, payload, queue = "default") {
  const isRaw = typeof payload === "string" || Buffer.isBuffer(payload);
  const job = { class: "Probe", args: [], queue, jid: "0123456789abcdef01234567", ...payload };
  await redis.client.sAdd("queues", queue);
  await redis.client.lPush(`queue:${queue}`, isRaw ? payload : JSON.stringify(job));
}

export async function entries(redis, set) {
  const members = await redis.client.zRangeWithScores(set, 0, -1);
  return members.map(({ value, score }) => ({ job: JSON.parse(value), text: value, score }));
}

/** Waits until the set has `count` entries, all of which pass `check`. */
export function waitForEntries(redis, set, count, check = () => true) {
  return eventually(async () => {
    const found = await entries(redis, set);
    assert.equal(found.filter(({ job }) => check(job)).length, count, `entries in ${set}`);
    return found;
  });
}

/** Brings every entry's time into the past, keeping their order. */
export async function makeDue(redis, set) {
  await redis.client.sendCommand(["ZUNIONSTORE", set, "1", set, "WEIGHTS", "0.5"]);
}

/** A promise with its `resolve` on it, for a job to wait at or to report to. */
export function gate() {
  let resolve;
  return Object.assign(new Promise((settle) => (resolve = settle)), { resolve });
}
