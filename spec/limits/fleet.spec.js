import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { remoteJob } from "ts-sidekiq";
import { eventually } from "../support/eventually.js";
import { fixture } from "../support/files.js";
import { startProxy } from "../support/proxy.js";
import { range } from "../support/range.js";
import { useRedis } from "../support/redis.js";
import { runRuby } from "../support/ruby.js";
import { startWorker } from "../support/worker.js";
import { untilTidy, untilWaiting, waiting } from "./support.js";

describe("limits across worker processes", () => {
  const redis = useRedis();
  const Limited = remoteJob("Limited");

  const start = (limit, args = [], via = redis) =>
    startWorker(via, ["-r", fixture("limits/jobs.js"), ...args], { env: { LIMIT: JSON.stringify(limit) } });
  const fleet = (size, limit) => Promise.all(range(size).map(() => start(limit)));

  /** The runs of these workers, in the order they began. */
  const runs = (workers, count) =>
    eventually(() => {
      const ran = workers.flatMap(({ logs }) => logs.filter(({ msg }) => msg === "ran"));
      assert.equal(ran.length, count);
      return ran.toSorted((one, other) => one.from - other.from);
    });
  const mostAtOnce = (ran) =>
    Math.max(...ran.map(({ from }) => ran.filter((run) => run.from <= from && from < run.to).length));
  const numbers = (ran, key) => ran.filter((run) => key === undefined || run.key === key).map(({ n }) => n);

  it("holds a concurrency, uses all of it, and counts no failure", async () => {
    const workers = await fleet(3, { concurrency: 4 });
    await Limited.performBulk(range(60).map((n) => ["a", n, 60]));

    assert.equal(mostAtOnce(await runs(workers, 60)), 4);
    await untilTidy(redis);
    assert.deepEqual(await redis.client.mGet(["stat:processed", "stat:failed"]), ["60", null]);
    assert.equal(await redis.client.exists(["retry", "schedule", "dead"]), 0);
  });

  it("keeps each key's order while workers race to fetch", async () => {
    const workers = await fleet(3, { concurrency: 1 });
    const keys = range(40).map(String);
    await Limited.performBulk(keys.flatMap((key) => range(25).map((n) => [key, n])));

    const ran = await runs(workers, 1000);
    for (const key of keys) assert.deepEqual(numbers(ran, key), range(25), `key ${key}`);
  });

  it("keeps the order when the worker that fetched first is the slower to answer", async () => {
    const proxy = await startProxy(redis);
    const slow = await start({ concurrency: 1 }, ["-c", "2"], proxy);
    const quick = await start({ concurrency: 1 }, ["-c", "2"]);
    await redis.client.sAdd("paused", "default");
    await Limited.performBulk(range(8).map((n) => ["a", n]));
    quick.signal("SIGSTOP");
    proxy.delay(400);
    await redis.client.del("paused");
    await eventually(async () => (await redis.client.lLen("queue:default")) < 8, { interval: 2 });
    quick.signal("SIGCONT");

    assert.deepEqual(numbers(await runs([slow, quick], 8)), range(8));
  });

  it("holds a rate between them", async () => {
    const workers = await fleet(2, { rate: "50/s" });
    const pushedAt = Number(process.hrtime.bigint()) / 1e6;
    await Limited.performBulk(range(60).map((n) => ["a", n]));

    for (const [index, { from }] of (await runs(workers, 60)).entries())
      assert(from - pushedAt >= index * 20 - 3, `start ${index}`);
  });

  it("does not burst after every worker has been down", async () => {
    const first = await start({ rate: "20/s" });
    await Limited.performBulk(range(40).map((n) => ["a", n]));
    await first.waitForLog({ msg: "ran" });
    await first.stop();
    const left = await waiting(redis);
    await sleep(1000);

    const { length: before } = first.logs.filter(({ msg }) => msg === "ran");
    const second = await start({ rate: "20/s" });
    const ran = await runs([second], 40 - before);
    assert(left > 0);
    const began = second.logs.filter(({ msg }) => msg === "began");
    for (const [index, { time }] of began.entries())
      assert(time - second.ready.time >= index * 50 - 5, `start ${index}`);
    assert.deepEqual(numbers(ran), range(40).slice(before));
  });

  it("frees a crashed worker's permits, and runs its job first", async () => {
    const doomed = await start({ concurrency: 1 }, ["--liveness", "1s"]);
    await Limited.performBulk([
      ["a", 0, 1500],
      ["a", 1],
      ["a", 2],
    ]);
    await doomed.waitForLog({ msg: "began" });
    await doomed.kill();

    assert.deepEqual(numbers(await runs([await start({ concurrency: 1 }, ["--liveness", "1s"])], 3)), [0, 1, 2]);
    await untilTidy(redis);
  });

  it("frees the permit that a crashed worker kept for a handler past its timeout", async () => {
    const doomed = await start({ concurrency: 1 }, ["--liveness", "1s"]);
    await remoteJob("Stubborn").performBulk([
      ["a", 0, 60_000],
      ["a", 1],
    ]);
    await eventually(() => redis.client.hLen("ts-sidekiq:limit:lingering"));
    await doomed.kill();

    await (await start({ concurrency: 1 }, ["--liveness", "1s"])).waitForLog({ msg: "ran", n: 1 });
    await untilTidy(redis);
  });

  it("puts a job that is cut short by a shutdown back at the head of its line", async () => {
    const first = await start({ concurrency: 1 }, ["-t", "0"]);
    await Limited.performBulk([
      ["a", 0, 1500],
      ["a", 1],
    ]);
    await first.waitForLog({ msg: "began" });
    await first.stop();
    await untilWaiting(redis, 2);

    assert.deepEqual(numbers(await runs([await start({ concurrency: 1 })], 2)), [0, 1]);
  });

  it("loses no job and no permit when replies are lost", async () => {
    const proxy = await startProxy(redis);
    const worker = await start({ concurrency: 1 }, [], proxy);
    await Limited.performBulk(range(60).map((n) => ["a", n, 10]));
    for (const _ of range(5)) await proxy.dropNextReply(/in-flight/, { cut: true });

    assert.deepEqual(numbers(await runs([worker], 60)), range(60));
    await untilTidy(redis);
  });

  it("limits the jobs that Ruby pushes", async () => {
    const workers = await fleet(2, { concurrency: 1 });
    await runRuby(
      redis,
      `Sidekiq::Client.push_bulk("class" => "Limited", "args" => (0...20).map { |n| [2**62 + 1, n, 10] })`,
    );

    const ran = await runs(workers, 20);
    assert.equal(mostAtOnce(ran), 1);
    assert.deepEqual(numbers(ran), range(20));
  });
});
