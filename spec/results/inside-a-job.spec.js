import assert from "node:assert/strict";
import { pino } from "pino";
import { defineJob } from "ts-sidekiq";
import { eventually } from "../support/eventually.js";
import { useRedis } from "../support/redis.js";
import { work } from "../support/server.js";

describe("waiting inside a job", function () {
  this.timeout("3m");
  const redis = useRedis({ configure: { logger: pino({ enabled: false }) } });

  /** Runs parents that each wait for `waitFor(number)`, at concurrency 1, and gives the most that waited at once. */
  async function mostWaiting(count, waitFor, jobs, { queues, afterPush } = {}) {
    let [waiting, most, sum] = [0, 0, 0];
    const Parent = defineJob("Parent", async (number) => {
      most = Math.max(most, ++waiting);
      const value = await waitFor(number);
      sum += value;
      waiting--;
    });
    await Parent.performBulk(Array.from({ length: count }, (_, number) => [number]));
    await afterPush?.();
    await work([Parent, ...jobs], { concurrency: 1, queues });
    await eventually(() => assert.equal(sum, (count * (count - 1)) / 2), { timeout: 170_000 });
    assert.equal(await redis.client.get("stat:failed"), null);
    return most;
  }

  it("finishes 20,000 parents at concurrency 1, with few in memory", async () => {
    const Child = defineJob("Child", (number) => number);
    assert.ok((await mostWaiting(20_000, (number) => Child.dispatch(number).wait(), [Child])) < 5_000);
  });

  it("does so too when the children's queue comes after the parents'", async () => {
    const Child = defineJob("Child", (number) => number, { queue: "low" });
    const most = await mostWaiting(2_500, (number) => Child.dispatch(number).wait(), [Child], {
      queues: ["default", "low"],
    });
    assert.ok(most < 2_500, `${most} waited at once`);
  });

  it("reaches a job that lies behind more parents than may wait", async () => {
    const Last = defineJob("Last", () => 0);
    let last;
    const afterPush = async () => (last = await Last.dispatch());
    assert.equal(
      await mostWaiting(1_100, async (number) => number + (await last.wait()), [Last], { afterPush }),
      1_100,
    );
  });

  it("follows a recursion", async () => {
    const Fibonacci = defineJob("Fibonacci", async (n) => {
      if (n < 2) return n;
      const [one, other] = await Fibonacci.dispatchBulk([[n - 1], [n - 2]]).wait();
      return one + other;
    });
    await work([Fibonacci], { concurrency: 1 });
    assert.equal(await Fibonacci.dispatch(10).wait(), 55);
  });

  it("is put back at shutdown, with no failure counted", async () => {
    const Never = defineJob("Never", () => {}, { queue: "unserved" });
    const Parent = defineJob("Parent", () => Never.dispatch().wait());
    const server = await work([Parent], { timeout: "200ms" });
    const run = await Parent.dispatch();
    await eventually(() => redis.client.lLen("queue:unserved"));
    await server.stop();
    assert.deepEqual([await run.status(), await redis.client.lLen("queue:default")], [{ state: "queued" }, 1]);
  });
});
