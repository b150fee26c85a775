import assert from "node:assert/strict";
import { Client, close, push, PushError, remoteJob } from "ts-sidekiq";
import { queued, scheduled } from "../support/queues.js";
import { range } from "../support/range.js";
import { startRedis, useRedis } from "../support/redis.js";
import { runScript } from "../support/script.js";
import { configureForTest } from "../support/server.js";

const Plain = remoteJob("Plain");
const firstArgs = (jobs) => jobs.map(({ args }) => args[0]);

describe("a push", () => {
  const redis = useRedis();

  async function calls(command) {
    const stats = await redis.client.info("commandstats");
    return Number(new RegExp(`cmdstat_${command}:calls=(\\d+)`).exec(stats)?.[1] ?? 0);
  }

  it("writes Sidekiq's envelope, and lists the queue", async () => {
    const before = Date.now();
    const jid = await Plain.performAsync("bob", 5);
    const [{ created_at, enqueued_at, ...job }] = await queued(redis);
    assert.deepEqual(job, { class: "Plain", args: ["bob", 5], queue: "default", retry: true, jid });
    assert.equal(enqueued_at, created_at);
    assert.ok(Math.round(created_at * 1000) >= before && created_at * 1000 < Date.now() + 1);
    assert.deepEqual(await redis.client.sMembers("queues"), ["default"]);
  });

  it("lists a queue again after it was cleared", async () => {
    await Plain.performAsync();
    await redis.client.del(["queue:default", "queues"]);
    await Plain.performAsync();
    assert.deepEqual(await redis.client.sMembers("queues"), ["default"]);
  });

  it("writes integer milliseconds when told to", async () => {
    configureForTest({ timestamps: "milliseconds" });
    await Plain.performAsync();
    assert.match(await redis.client.lIndex("queue:default", 0), /"created_at":\d{13},"enqueued_at":\d{13}}/);
  });

  it("shares one command with the others of its tick, in order", async () => {
    const jids = await Promise.all(range(500).map((index) => Plain.performAsync(index)));
    const jobs = await queued(redis);
    assert.deepEqual(firstArgs(jobs), range(500));
    assert.deepEqual(
      jobs.map(({ jid }) => jid),
      jids,
    );
    assert.deepEqual([await calls("lpush"), await calls("sadd")], [1, 1]);
  });

  it("shares its round trip with callers that each await their own", async () => {
    await Promise.all(
      range(100).map(async () => {
        for (const index of range(10)) await Plain.performAsync(index);
      }),
    );
    assert.equal(await calls("lpush"), 10);
  });

  it("keeps its order across batches, queues and small bulks", async () => {
    const Low = Plain.set({ queue: "low" });
    const pushOne = (index) => (index % 7 ? Plain.performAsync(index) : Plain.performBulk([[index]]));
    await Promise.all(range(5_000).flatMap((index) => [pushOne(index), Low.performAsync(index)]));
    assert.deepEqual(firstArgs(await queued(redis)), range(5_000));
    assert.deepEqual(firstArgs(await queued(redis, "low")), range(5_000));
  });

  it("fails alone when Redis refuses its queue", async () => {
    await redis.client.set("queue:broken", "text");
    const [bad, good] = await Promise.allSettled([Plain.set({ queue: "broken" }).performAsync(), Plain.performAsync()]);
    assert.ok(bad.reason instanceof PushError);
    assert.match(bad.reason.message, /^Plain was not pushed\. .*WRONGTYPE/);
    assert.equal(bad.reason.mayHaveBeenPushed, false);
    assert.equal(good.value, (await queued(redis))[0].jid);
  });

  describe("for later", () => {
    it("takes a duration, seconds or a Date", async () => {
      const before = Date.now();
      const date = new Date(before + 7_200_123);
      await Promise.all([Plain.performIn("5m", 1), Plain.performIn(3_600, 2), Plain.performAt(date, 3)]);
      const slack = Date.now() - before;
      const entries = await scheduled(redis);
      for (const [index, delay] of [300_000, 3_600_000].entries()) {
        assert.ok(entries[index].at >= before + delay && entries[index].at <= before + delay + slack);
      }
      assert.equal(entries[2].at, date.getTime());
      assert.deepEqual(Object.keys(entries[2].job).toSorted(), [
        "args",
        "class",
        "created_at",
        "jid",
        "queue",
        "retry",
      ]);
      assert.deepEqual(await redis.client.keys("*"), ["schedule"]);
    });

    it("is queued at once if its time has come", async () => {
      await Promise.all([Plain.performIn("0s"), Plain.performIn(-5), Plain.performAt(new Date(-1))]);
      assert.equal((await queued(redis)).filter((job) => job.enqueued_at).length, 3);
    });

    it("is refused with a time that makes no sense", async () => {
      await assert.rejects(Plain.performAt(new Date("x")), /Plain: the time is Invalid Date/);
      await assert.rejects(Plain.performAt(Date.now()), /Pass a valid Date/);
      await assert.rejects(Plain.performIn(Date.now()), /looks like a timestamp.*performAt/);
      await assert.rejects(Plain.performIn(Date.now() / 1000), /looks like a timestamp/);
      for (const delay of [NaN, "5", "5 minutes", new Date(), null, undefined]) {
        await assert.rejects(Plain.performIn(delay), /Pass seconds, or a duration/);
      }
      assert.equal(await redis.client.dbSize(), 0);
    });
  });

  describe("by name", () => {
    it("carries the fields it is given", async () => {
      const item = { class: "Any", args: [1], queue: "low", retry: 2, jid: "mine", locale: "fr", cattr: { a: 1 } };
      assert.equal(await push(Object.freeze(item)), "mine");
      const [{ created_at: _, enqueued_at: __, ...job }] = await queued(redis, "low");
      assert.deepEqual(job, item);
    });

    it("is scheduled by a Date, or by a timestamp in either unit", async () => {
      const due = Date.now() + 60_000;
      for (const at of [new Date(due), due, due / 1000]) await push({ class: "Any", args: [], at });
      assert.deepEqual(
        (await scheduled(redis)).map(({ at, job }) => [at, job.at]),
        Array(3).fill([due, undefined]),
      );
    });

    it("is refused with a field that Ruby would lose it for, or ignore", async () => {
      const cases = [
        [{ class: undefined }, /"class" must be a name/],
        [{ args: { id: 1 } }, /"args" must be an array/],
        [{ queue: null }, /"queue" must be a name/],
        [{ queue: "" }, /"queue" must be a name/],
        [{ at: null }, /"at" must be a valid Date/],
        [{ tags: "money" }, /"tags" must be an array of strings/],
        [{ retry: "3" }, /"retry" must be true, false or a number/],
        [{ retryQueue: "low" }, /"retryQueue" is spelled "retry_queue" here/],
        [{ extra: new Map() }, /Any: extra is a Map/],
      ];
      for (const [fields, message] of cases)
        await assert.rejects(push(Object.assign({ class: "Any", args: [] }, fields)), message);
      await assert.rejects(push(), /must be an object/);
      assert.equal(await redis.client.dbSize(), 0);
    });
  });

  describe("through a second Client", () => {
    it("reaches the other Redis, and only that one", async () => {
      const other = await startRedis();
      const client = new Client({ redis: { url: other.url } });
      await Plain.set({ client }).performAsync(1);
      await remoteJob("Bound", { client }).performBulk([[2]]);
      await client.push({ class: "Any", args: [3] });
      await client.pushBulk({ class: "Any", args: [[4]] });
      await Plain.performAsync(5);
      assert.deepEqual([firstArgs(await queued(other)), firstArgs(await queued(redis))], [[1, 2, 3, 4], [5]]);
    });

    it("shares a connection with every client of the same Redis", async () => {
      await Promise.all(
        range(5).map(() => Plain.set({ client: new Client({ redis: { url: redis.url } }) }).performAsync()),
      );
      assert.equal((await redis.client.clientList()).length, 2);
    });

    it("refuses wrong options at once", () => {
      assert.throws(() => new Client({ url: redis.url }), /new Client: "url" is not an option/);
      assert.throws(() => Plain.set({ client: redis.client }), /"client" must be a Client/);
    });
  });

  describe("and close()", () => {
    it("waits for it, and a later push connects again", async () => {
      void Plain.performAsync();
      void Plain.performBulk(range(2_500).map((index) => [index]));
      await close();
      assert.equal(await redis.client.lLen("queue:default"), 2_501);
      assert.ok(await Plain.performAsync());
    });
  });

  describe("from a script", () => {
    const run = (body, env = { REDIS_URL: redis.url }) =>
      runScript(`import * as sidekiq from "ts-sidekiq"; const Plain = sidekiq.remoteJob("Plain"); ${body}`, { env });
    const scripts = {
      "awaited one by one": "for (let i = 0; i < 2500; i++) await Plain.performAsync(i);",
      "not awaited": "for (let i = 0; i < 2500; i++) Plain.performAsync(i);",
      "in a bulk that is not awaited": "Plain.performBulk(Array.from({ length: 2500 }, (_, i) => [i]));",
      "after the connection went idle": `await Plain.performAsync(0);
        setTimeout(() => { for (let i = 1; i < 2500; i++) Plain.performAsync(i); }, 50);`,
      "through slow middleware": `const pause = () => new Promise((resolve) => setTimeout(resolve, 20));
        sidekiq.configure({ clientMiddleware: [(job, next) => pause().then(next)] });
        for (let i = 0; i < 2500; i++) Plain.performAsync(i);
        await sidekiq.close();
        process.exit();`,
    };
    for (const [how, body] of Object.entries(scripts)) {
      it(`is delivered ${how}, and the script exits`, async () => {
        const { code, output } = await run(body);
        assert.deepEqual({ code, output }, { code: 0, output: "" });
        assert.deepEqual(firstArgs(await queued(redis)), range(2_500));
      });
    }

    it("fails the script when it is lost, even if nobody awaited it", async () => {
      const { code, stderr } = await run("Plain.performAsync();", {});
      assert.equal(code, 1);
      assert.match(stderr, /PushError: Plain was not pushed/);
    });

    it("loads no Redis client until it is made", async () => {
      const { stdout } = await run(`const { cache } = (await import("node:module")).createRequire(import.meta.url);
        const isLoaded = () => Object.keys(cache).some((path) => path.includes("@redis"));
        const before = isLoaded();
        await Plain.performAsync();
        console.log(JSON.stringify([before, isLoaded()]));`);
      assert.equal(stdout, "[false,true]\n");
    });
  });
});
