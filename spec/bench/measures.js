// The ways to measure. Each takes a trial, checks that the work happened, and gives its figures.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { systems } from "./systems.js";
import { median, now, percentile, perSecond, timed } from "./timing.js";

const warmUpOf = (size) => Math.ceil(size / 5);
const spread = (latencies) => ({ median: median(latencies), p99: percentile(latencies, 0.99) });

async function reaches(expected, read, signal) {
  for (let value = await read(); value !== expected; value = await read()) {
    if (signal.aborted) throw new Error(`${read.name} stayed at ${value} instead of reaching ${expected}`);
    await sleep(1);
  }
}

async function startWorker(start) {
  const worker = start("worker");
  await worker("work");
  return worker;
}

/** Times the jobs already queued, from the end of the warm-up until Redis holds none of them as waiting or running. */
async function drainQueued({ size, count, signal }, worker) {
  const warmUp = warmUpOf(size);
  const [, warmed] = await Promise.all([worker("work"), worker("ran", warmUp)]);
  assert(warmed < size, "the jobs ran out during the warm-up: raise --scale");
  const { ms } = await timed(async () => {
    await worker("ran", size);
    await reaches(0, count.unacknowledged, signal);
  });
  const { ran, rss } = await worker("finish");
  assert.equal(ran, size, `${ran} of ${size} jobs ran`);
  const peak = (from, to) => Math.max(...rss.slice(rss.length * from, Math.ceil(rss.length * to)));
  return { rate: perSecond(size - warmed, ms), rss: peak(0, 1), growth: peak(0.75, 1) / peak(0.25, 0.5) };
}

export async function enqueue({ size, workload, bulk, start, count }) {
  const producer = start("producer");
  const command = bulk ? "pushBulk" : "push";
  const warmUp = warmUpOf(size);
  await producer(command, 0, warmUp);
  const ms = await producer(command, warmUp, size);
  if (workload === "unique") await producer("push", 0, 1);
  assert.equal(await count.waiting(), size, "Redis does not hold each job once");
  return { rate: perSecond(size - warmUp, ms) };
}

export async function drain(trial) {
  const { size, workload, logs, logFile, workerUrl, start, count, signal } = trial;
  const worker = start("worker", { url: workerUrl });
  await start("producer")("pushBulk", 0, size);
  const figures = await drainQueued(trial, worker);
  await reaches(workload === "fail" ? size : 0, count.retrying, signal);
  const logLines = () => Math.min(readFileSync(logFile, "latin1").split("\n").length, 2 * size);
  if (logs) await reaches(2 * size, logLines, signal);
  return figures;
}

/** Microseconds to enqueue a job plus microseconds to run it. */
export async function cost(trial) {
  const pushed = await enqueue(trial);
  const drained = await drainQueued(trial, trial.start("worker"));
  return { microseconds: 1e6 / pushed.rate + 1e6 / drained.rate };
}

/** Times from the moment that all the jobs fall due, under a running worker, until none is scheduled. */
export async function promote({ system, size, queues: [queue], redis, start, count, signal }) {
  const worker = start("worker");
  const farOff = Date.now() + 3_600_000;
  await Promise.all([worker("booted"), start("producer")("pushBulk", 0, size, farOff)]);
  assert.equal(await count.scheduled(), size, "Redis does not hold each job once");

  // How long seeding takes is not known beforehand, so the due time is brought forward by scaling the scores.
  const dueAt = Date.now() + 1500;
  const key = systems[system].scheduled(queue);
  await redis.sendCommand(["ZUNIONSTORE", key, "1", key, "WEIGHTS", String(dueAt / farOff)]);
  await worker("work");
  assert(Date.now() < dueAt, "the worker started after the due time");
  await sleep(dueAt - Date.now());
  await reaches(0, count.scheduled, signal);
  const rate = perSecond(size, Date.now() - dueAt);

  // BullMQ and bee-queue promote only for a queue that they serve, so their jobs go on to run.
  const promoted = async () => ((await worker("ran", 0)) > 0 ? size : count.waiting());
  await reaches(size, promoted, signal);
  return { rate };
}

export async function startLatency({ size, start, count, signal }) {
  const worker = await startWorker(start);
  await start("producer")("pushSpaced", 0, size);
  await worker("ran", size);
  await reaches(0, count.unacknowledged, signal);
  return spread((await worker("finish")).latencies.slice(warmUpOf(size)));
}

export async function roundTrip({ size, start, count, signal }) {
  const producer = start("producer");
  await startWorker(start);
  const warmUp = warmUpOf(size);
  await producer("call", 0, warmUp);
  const { ms, latencies } = await producer("call", warmUp, size);
  await reaches(0, count.unacknowledged, signal);
  return { rate: perSecond(size - warmUp, ms), ...spread(latencies) };
}

/** The warm-up is the same whatever the `share`, so that a small flow is not also a cold one. */
export async function flow({ size, share = 1, start, count, signal }) {
  const producer = start("producer");
  await startWorker(start);
  await producer("flow", warmUpOf(size));
  const ms = await producer("flow", Math.ceil(size * share));
  await reaches(0, count.unacknowledged, signal);
  return { ms };
}

export async function boot({ start }) {
  const spawnedAt = now();
  const worker = await startWorker(start);
  const readyMs = now() - spawnedAt;
  return { readyMs, ...(await worker("booted")) };
}
