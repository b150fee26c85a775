// Quick, slow, blocking, failing, scheduled and poisonous jobs.
import { setTimeout as sleep } from "node:timers/promises";
import { currentJob, defineJob } from "ts-sidekiq";
import { journaled } from "../journal.js";

const options = { queue: "plain", retryIn: () => "1s" };
const job = (name, work, more) => defineJob(`Plain::${name}`, journaled(work), { ...options, ...more });

function failUntil(attempt) {
  if (currentJob().attempt < attempt) throw new Error("failed on purpose");
}

export const Quick = job("Quick", () => {});
export const Slow = job("Slow", (milliseconds) => sleep(milliseconds));
export const Blocking = job("Blocking", (milliseconds) => {
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, milliseconds);
});
export const Flaky = job("Flaky", () => failUntil(2));
export const Doomed = job("Doomed", () => failUntil(Infinity), { retry: 1 });
export const Poison = job("Poison", () => process.kill(process.pid, "SIGKILL"));

const JOBS_TO_A_POISON = 40_000;
/** In each burst, so that every fault catches some job in flight. */
const LONG_JOBS = 3;
let pushed = 0;

export const workload = {
  share: 20,
  queues: ["plain"],

  /** The quick ones come in a row, so that workers fetch ahead and then meet the others. */
  push({ count, random, track }) {
    for (let index = 0; index < count; index++) {
      const place = index / count;
      if (++pushed % JOBS_TO_A_POISON === 0) track(Poison.performAsync(), { fate: "dead", isPoison: true });
      else if (count - index <= LONG_JOBS) track(Slow.performAsync(random.between(2_000, 4_000)));
      else if (place < 0.8) track(Quick.performAsync());
      else if (random.fraction() < 0.002) track(Blocking.performAsync(random.between(100, 600)));
      else if (place < 0.84) track(Slow.performAsync(random.between(20, 500)));
      else if (place < 0.89) track(Flaky.performAsync());
      else if (place < 0.9) track(Doomed.performAsync(), { fate: "dead" });
      else track(Quick.performIn(`${random.between(1, 3_000)}ms`));
    }
  },
};
