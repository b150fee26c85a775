import assert from "node:assert/strict";
import { setImmediate as tick } from "node:timers/promises";
import { currentJob, defineJob, remoteJob } from "ts-sidekiq";
import { startServer } from "ts-sidekiq/server";
import { shareOut } from "#lib/server/queue-order.js";
import { eventually } from "../support/eventually.js";
import { useRedis } from "../support/redis.js";
import { gate, pushRaw, serve } from "../support/server.js";

const rows = (count) => Array.from({ length: count }, (_, index) => [index]);

describe("a worker's queues", () => {
  const redis = useRedis();
  let ran;
  const Probe = defineJob("Probe", (index) => void ran.push([currentJob().queue, index]));
  const fill = (counts) =>
    Promise.all(Object.entries(counts).map(([queue, count]) => Probe.set({ queue }).performBulk(rows(count))));
  const shareOf = (queue, first) => ran.slice(0, first).filter(([name]) => name === queue).length / first;

  beforeEach(() => (ran = []));

  it("are served in strict order without weights, each first in, first out", async () => {
    await fill({ low: 300, high: 300, other: 1 });
    await serve({ jobs: [Probe], queues: ["high", "low"], concurrency: 1 });
    await eventually(() => ran.length === 600);
    assert.deepEqual(
      ran,
      ["high", "low"].flatMap((queue) => rows(300).map(([index]) => [queue, index])),
    );
    assert.equal(await redis.client.lLen("queue:other"), 1);
  });

  it("let an urgent job pass those that wait behind a slow one", async () => {
    const [started, release] = [gate(), gate()];
    const Slow = defineJob("Slow", () => (started.resolve(), release), { queue: "low" });
    await Slow.performAsync();
    await fill({ low: 5 });
    await serve({ jobs: [Probe, Slow], queues: ["high", "low"], concurrency: 1 });
    await started;
    await fill({ high: 1 });
    release.resolve();
    await eventually(() => ran.length === 6);
    assert.deepEqual(ran[0], ["high", 0]);
  });

  for (const concurrency of [1, 10]) {
    it(`are served in proportion to their weights at concurrency ${concurrency}, empty ones aside`, async () => {
      await fill({ heavy: 4000, light: 4000 });
      await serve({ jobs: [Probe], queues: [["empty", 4], ["heavy", 3], "light"], concurrency });
      await eventually(() => ran.length === 8000);
      assert.ok(Math.abs(shareOf("heavy", 4000) - 0.75) < 0.15, `heavy had ${shareOf("heavy", 4000)}`);
    });
  }

  it("share out a fetch of any size exactly, and fairly on average", () => {
    const queues = [5, 2, 1].map((weight) => ({ name: weight, weight }));
    for (const count of [1, 3, 1000]) {
      const totals = { 5: 0, 2: 0, 1: 0 };
      for (let round = 0; round < 20_000; round++) {
        const shares = shareOut(queues, count).queues;
        assert.equal(
          shares.reduce((sum, { share }) => sum + share, 0),
          count,
        );
        for (const { name, share } of shares) totals[name] += share / count / 20_000;
      }
      for (const { weight } of queues) assert.ok(Math.abs(totals[weight] - weight / 8) < 0.03);
    }
  });

  it("may have any name, and wake an idle worker for a push that Ruby made", async () => {
    const queues = ["default", "with space", "a:b", "é'\"]]", "1"];
    await serve({ jobs: [Probe], queues });
    for (const [index, queue] of queues.entries()) {
      await pushRaw(redis, { args: [index] }, queue);
      await eventually(() => ran.length > index);
    }
    assert.deepEqual(
      ran,
      queues.map((queue, index) => [queue, index]),
    );
  });

  for (const [concurrency, expected] of [
    [undefined, 10],
    [1, 1],
    [50, 50],
  ]) {
    it(`run ${expected} at once at concurrency ${concurrency ?? "unset"}, and leave the rest for other workers`, async () => {
      const release = gate();
      let [running, most, done] = [0, 0, 0];
      const Wait = defineJob("Wait", async () => {
        most = Math.max(most, ++running);
        await release;
        await tick();
        running--;
        done++;
      });
      await Wait.performBulk(rows(500));
      await serve({ jobs: [Wait], concurrency });
      await eventually(async () =>
        assert.deepEqual([running, await redis.client.lLen("queue:default")], [expected, 500 - expected]),
      );
      release.resolve();
      await eventually(() => done === 500);
      assert.equal(most, expected);
    });
  }

  it("give each job to one of several workers", async () => {
    await Promise.all([1, 2, 3].map(() => serve({ jobs: [Probe] })));
    await fill({ default: 3000 });
    await eventually(async () => (await redis.client.get("stat:processed")) === "3000");
    assert.deepEqual(
      ran.map(([, index]) => [index]).toSorted((a, b) => a - b),
      rows(3000),
    );
  });

  it("are checked, with the other options, before anything starts", async () => {
    /** @type {[object, RegExp][]} */
    const refusals = [
      [{ concurency: 5 }, /"concurency" is not an option. Did you mean "concurrency"\?/],
      [{ concurrency: 0 }, /"concurrency" must be a whole number from 1 to 10000, but got 0/],
      [{ queues: [] }, /"queues" needs at least one queue/],
      [{ queues: "default" }, /"queues" must be an array/i],
      [{ queues: [["low", 0]] }, /"queues.0.*" must be/],
      [{ timeout: 25 }, /"timeout" must be a duration such as/],
      [{ jobs: [remoteJob("Elsewhere")] }, /"jobs" holds no job that runs in Node/],
      [{ jobs: "./jobs" }, /"jobs" must be an array of jobs, or a module that exports them/],
    ];
    for (const [options, message] of refusals)
      await assert.rejects(startServer({ jobs: [Probe], ...options }), message);
    assert.equal(await redis.client.dbSize(), 0);
  });
});
