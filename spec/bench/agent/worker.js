// The commands of an agent that runs jobs, and the probe that its jobs report to.
import { now } from "../timing.js";

const latencies = [];
const rss = [];
let ran = 0;
let goal = { count: Infinity };

export const probe = {
  ran() {
    if (++ran === goal.count) goal.reach();
  },
  started(pushedAt) {
    latencies.push(now() - pushedAt);
    probe.ran();
  },
  fail() {
    probe.ran();
    throw new Error("failed on purpose");
  },
};

export const workerCommands = (system) => ({
  async work() {
    // Sampled, because on Linux getrusage's peak includes that of the parent before exec.
    setInterval(() => rss.push(process.memoryUsage.rss() / 1e6), 50);
    await system.work();
  },
  /** Answers once `count` jobs have run, with the number that have. */
  async ran(count) {
    if (ran < count) await new Promise((reach) => (goal = { count, reach }));
    return ran;
  },
  async finish() {
    await system.stop?.();
    return { ran, latencies, rss };
  },
});
