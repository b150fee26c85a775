// What the fault specs share: workers that run spec/fixtures/faults/jobs.js, and ways to look at Redis.
import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { Client, push, pushBulk } from "ts-sidekiq";
import { onCleanup } from "../support/cleanup.js";
import { eventually } from "../support/eventually.js";
import { fixture, tempDir } from "../support/files.js";
import { freePort, HOST } from "../support/port.js";
import { startWorker } from "../support/worker.js";

export const JOBS = ["-r", fixture("faults/jobs.js")];

/** Short, and yet long enough that a loaded machine does not pass for a dead one. */
export const LIVENESS_MS = 1_500;
export const LIVELY = ["--liveness", `${LIVENESS_MS}ms`];

export function startMember(redis, args = [], options) {
  return startWorker(redis, [...JOBS, ...LIVELY, ...args], options);
}

/** With the default lease, for a spec in which no worker is to be given up, however slow the machine is. */
export function startSteady(redis, args = [], options) {
  return startWorker(redis, [...JOBS, ...args], options);
}

/** For `startMember`: the worker's `redis` options. */
export function withRedisOptions(options, env) {
  return { env: { REDIS_OPTIONS: JSON.stringify(options), ...env } };
}

/** Resolves when `count` whole leases have gone by on a worker's own renewals, however slow the machine is. */
export async function outlastLeases(redis, worker, count) {
  const leaseEnd = () => redis.client.zScore("ts-sidekiq:leases", worker.ready.identity);
  const start = await eventually(leaseEnd);
  await eventually(async () => (await leaseEnd()) >= start + count * LIVENESS_MS, { interval: 100 });
}

/** Queues `count` jobs that do nothing and say nothing. */
export function enqueueSilent(count, queue = "default") {
  return pushBulk({ class: "Silent", queue, args: Array.from({ length: count }, () => []) });
}

export function clientOf(redis) {
  const client = new Client({ redis });
  onCleanup(() => client.close());
  return client;
}

export function enqueue(name, ...args) {
  return push({ class: name, args });
}

/** Pass `gate.path` to a job, which goes on after `gate.open()`. */
export async function newGate() {
  const path = join(await tempDir(), randomUUID());
  return { path, open: () => writeFileSync(path, "") };
}

/** Gives the flags that open a health port on loopback, and a way to ask it. */
export async function newHealthPort() {
  const port = await freePort();
  const get = async (path, options) => {
    const response = await fetch(`http://${HOST}:${port}${path}`, { headers: { connection: "close" }, ...options });
    const text = await response.text();
    const isJson = response.headers.get("content-type") === "application/json";
    return { status: response.status, text, ...(isJson && JSON.parse(text)) };
  };
  const untilState = (state) =>
    eventually(async () => {
      const answer = await get("/ready");
      assert.equal(answer.workers[0].state, state);
      return answer;
    });
  return { port, flags: ["--health-port", String(port), "--health-host", HOST], get, untilState };
}

export function logsOf(workers, msg, jid) {
  const logs = [workers].flat().flatMap((worker) => worker.logs);
  return logs.filter((log) => log.msg === msg && (jid === undefined || log.jid === jid));
}

export function untilProcessed(redis, count) {
  return eventually(async () => assert.equal(await redis.client.get("stat:processed"), String(count)));
}

/** The payloads that a worker holds. */
export async function heldBy(redis, worker) {
  const { turn: _, ...slots } = await redis.client.hGetAll(`ts-sidekiq:in-flight:${worker.ready.identity}`);
  return Object.values(slots);
}

/** Sidekiq's own list of queues, counters and metrics. */
const SIDEKIQ_KEEPS = /^(queues$|stat:|[jh]\|)/;

/** Who serves which queue is remembered for a minute, since a process that has gone is expected back. */
const KEPT_BRIEFLY = /^ts-sidekiq:(sharers$|surveyed$|sifted:)/;

/** The keys that should not outlive the workers. */
export async function leftovers({ client }) {
  const left = [];
  for (const key of await client.keys("*")) {
    if (SIDEKIQ_KEEPS.test(key) || (KEPT_BRIEFLY.test(key) && (await client.pTTL(key)) !== -1)) continue;
    left.push(key);
  }
  return left.toSorted((one, other) => one.localeCompare(other));
}

export function isAlive(pid) {
  try {
    return process.kill(pid, 0);
  } catch {
    return false;
  }
}
