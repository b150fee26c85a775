// What is measured. A row runs ts-sidekiq, its `peers` and its `baseline` (the same run with some settings changed),
// with `size` jobs each, and gives one or more lines of the table. A line's ratio is our figure over that of `against`:
// the best peer unless it names a peer, the baseline or a number.
import { boot, cost, drain, enqueue, flow, promote, roundTrip, startLatency } from "./measures.js";
import { PEERS } from "./systems.js";
import { order } from "./workloads.js";

const bullmq = ["bullmq"];
const aTenth = { label: "a tenth", share: 0.1 };
const rate = (title, atLeast, against) => ({ title: `${title} (jobs/s)`, figure: "rate", atLeast, against });
const lower = (title, figure, atMost, against) => ({ title, figure, atMost, against });
const latencies = (title) =>
  ["median", "p99"].map((figure) => lower(`${title}, ${figure} (ms)`, figure, 0.5, "bullmq"));

const draining = (title, atLeast, size, settings, peers = PEERS) => ({
  measure: drain,
  size,
  settings,
  peers,
  lines: [rate(title, atLeast)],
});

const tenfold = (title, ours, settings) => ({
  measure: flow,
  size: { ours },
  settings,
  baseline: aTenth,
  lines: [lower(`${title} (ms)`, "ms", 15, "baseline")],
});

const overPlainJob = (title, workload, atMost) => ({
  measure: cost,
  size: { ours: 80_000 },
  settings: { workload, callers: 100 },
  baseline: { label: "plain job", workload: "noop" },
  lines: [lower(`${title}, enqueue and run (µs a job)`, "microseconds", atMost, "baseline")],
});

const noop = { ours: 250_000, peers: 20_000, bullmq: 10_000 };
const tenQueues = Array.from({ length: 10 }, (_, i) => `queue${i}`);

export const rows = {
  "drain-10": {
    measure: drain,
    size: noop,
    peers: PEERS,
    lines: [rate("Drain, concurrency 10", 5), lower("Worker's peak RSS in that drain (MB)", "rss", 1, "bullmq")],
  },
  "drain-50": draining("Drain, concurrency 50", 5, noop, { concurrency: 50 }),
  "delay-10": draining(
    "Drain through the proxy, concurrency 10",
    5,
    { ours: 60_000, peers: 4000, "bee-queue": 1200 },
    { delayed: true },
  ),
  "delay-50": draining(
    "Drain through the proxy, concurrency 50",
    5,
    { ours: 120_000, peers: 8000, "bee-queue": 2000 },
    { delayed: true, concurrency: 50 },
  ),
  logging: draining("Drain, logging to a file", 4, { ours: 80_000, peers: 8000 }, { logs: true }, ["sidekiq"]),
  payload: draining("Drain 2 KB payloads", 3, { ours: 40_000, peers: 8000 }, { payload: order }),
  weighted: draining("Drain 10 weighted queues", 3, { ours: 200_000, peers: 10_000 }, { queues: tenQueues }),
  method: draining(
    "Drain `Async::Proxy` calls",
    3,
    { ours: 200_000, peers: 15_000, bullmq: 10_000 },
    { workload: "method" },
  ),
  fail: draining("Fail into `retry`", 3, { ours: 50_000, peers: 5000 }, { workload: "fail" }),
  promote: {
    measure: promote,
    size: { ours: 100_000, "bee-queue": 100_000, bullmq: 30_000, sidekiq: 6000 },
    settings: { idle: true },
    peers: PEERS,
    lines: [rate("Promote due jobs", 3)],
  },
  "enqueue-100": {
    measure: enqueue,
    size: { ours: 250_000, peers: 15_000, "bee-queue": 40_000 },
    settings: { callers: 100 },
    peers: PEERS,
    lines: [rate("Enqueue from 100 callers", 3)],
  },
  "enqueue-bulk": {
    measure: enqueue,
    size: { ours: 400_000, sidekiq: 120_000, "bee-queue": 60_000, bullmq: 15_000 },
    settings: { bulk: true },
    peers: PEERS,
    lines: [rate("Enqueue in bulk", 2)],
  },
  "enqueue-1": {
    measure: enqueue,
    size: { ours: 15_000, peers: 12_000, bullmq: 5000 },
    peers: PEERS,
    baseline: { label: "bare LPUSH", system: "lpush" },
    lines: [rate("Enqueue one by one", 1), rate("The same, against a bare `LPUSH`", 0.8, "baseline")],
  },
  latency: {
    measure: startLatency,
    size: { ours: 600, peers: 600 },
    settings: { workload: "latency", pauseMs: 2 },
    peers: PEERS,
    lines: latencies("Enqueue to start"),
  },
  boot: {
    measure: boot,
    size: { ours: 0, peers: 0 },
    peers: bullmq,
    lines: [lower("Import (ms)", "importMs", 1), lower("Process start to ready (ms)", "readyMs", 1)],
  },
  million: {
    measure: drain,
    size: { ours: 1_000_000 },
    lines: [
      lower("Peak RSS over a million jobs (MB)", "rss", 1, 160),
      lower("Its last quarter's peak over its second's", "growth", 1.1, 1),
    ],
  },
  "wait-1": {
    measure: roundTrip,
    size: { ours: 4000, peers: 2000 },
    settings: { workload: "echo" },
    peers: bullmq,
    lines: latencies("Dispatch and wait"),
  },
  "wait-100": {
    measure: roundTrip,
    size: { ours: 40_000, peers: 6000 },
    settings: { workload: "echo", callers: 100 },
    peers: bullmq,
    lines: [rate("Dispatch and wait, 100 callers", 3)],
  },
  "fan-out": {
    measure: flow,
    size: { ours: 10_000, peers: 10_000 },
    settings: { workload: "fanOut" },
    baseline: aTenth,
    peers: bullmq,
    lines: [
      lower("Fan out to 10,000 children (ms)", "ms", 1 / 3),
      lower("The same, against a tenth as many", "ms", 15, "baseline"),
    ],
  },
  "slow-fan-out": tenfold("1,000 children that finish one by one", 1000, { workload: "slowFanOut", concurrency: 1 }),
  children: tenfold("2,000 children in a row", 2000, { workload: "children" }),
  steps: tenfold("5,000 steps in a row", 5000, { workload: "steps" }),
  background: overPlainJob("Background call", "background", 1.5),
  tracked: overPlainJob("Job under an interaction", "tracked", 2),
  limited: draining(
    "Drain under a limit never reached",
    undefined,
    { ours: 50_000, peers: 10_000 },
    { workload: "limited", limit: 1_000_000 },
    bullmq,
  ),
  throttled: {
    measure: drain,
    size: { ours: 10_000, peers: 10_000 },
    settings: { workload: "limited", limit: 2500 },
    peers: bullmq,
    lines: [rate("Drain under a limit of 2,500 a second", 0.95, 2500)],
  },
  unique: {
    measure: enqueue,
    size: { ours: 100_000, peers: 20_000 },
    settings: { workload: "unique", callers: 100 },
    peers: bullmq,
    lines: [rate("Enqueue unique jobs, 100 callers", 3)],
  },
};
