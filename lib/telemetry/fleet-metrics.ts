/** The gauges that are read from Redis at each scrape. They cover Ruby's queues too, and every worker gives the same. */

import { Gauge, Registry } from "prom-client";
import { readCounters } from "../redis/admin/counters.js";
import { queueNames, readQueueHeads } from "../redis/admin/queues.js";
import type { Connection } from "../redis/connection.js";
import { countWaiting } from "../redis/limits/waiting.js";
import { Deadline } from "../server/deadline.js";
import { tryDecode } from "../wire/payload.js";
import { latencyOf } from "../wire/timestamps.js";

/** Well inside Prometheus's own timeout, so that a worker's counters still arrive while Redis is away. */
const PATIENCE_MS = 2_000;

type Sample = [labels: Record<string, string>, value: number];
type Family = [name: string, help: string, samples: Sample[]];

export async function fleetMetrics(connection: Connection): Promise<Registry> {
  const reading = read(connection);
  const isUp = await new Deadline(PATIENCE_MS).wait(reading).catch(() => false);
  const families: Family[] = [
    ["sidekiq_redis_up", "Whether Redis answered this scrape.", [[{}, Number(isUp)]]],
    ...(isUp ? await reading : []),
  ];

  const registry = new Registry();
  for (const [name, help, samples] of families) {
    if (!samples[0]) continue;
    const gauge = new Gauge({ name, help, labelNames: Object.keys(samples[0][0]), registers: [registry] });
    for (const [labels, value] of samples) gauge.set(labels, value);
  }
  return registry;
}

async function read(connection: Connection): Promise<Family[]> {
  const [heads, { scheduledSize, retrySize, deadSize }, waiting] = await Promise.all([
    queueNames(connection).then((names) => readQueueHeads(connection, names)),
    readCounters(connection),
    countWaiting(connection),
  ]);
  const byQueue = (valueOf: (head: (typeof heads)[number]) => number): Sample[] =>
    heads.map((head) => [{ queue: head.name }, valueOf(head)]);
  const sets = Object.entries({ schedule: scheduledSize, retry: retrySize, dead: deadSize });
  return [
    ["sidekiq_queue_size", "Jobs in a queue.", byQueue(({ size }) => size)],
    [
      "sidekiq_queue_latency_seconds",
      "How long a queue's next job has waited.",
      byQueue(({ oldest }) => waitOf(oldest)),
    ],
    ["sidekiq_queue_paused", "Whether a queue is paused.", byQueue(({ isPaused }) => Number(isPaused))],
    ["sidekiq_set_size", "Jobs in the schedule, retry and dead sets.", sets.map(([set, size]) => [{ set }, size])],
    [
      "sidekiq_limit_waiting",
      "Jobs that wait for a limit.",
      waiting.map(({ waiting: count, ...labels }) => [labels, count]),
    ],
  ];
}

function waitOf(payload: Buffer | undefined): number {
  const decoded = payload && tryDecode(payload);
  return !decoded || decoded instanceof Error ? 0 : latencyOf(decoded.job);
}
