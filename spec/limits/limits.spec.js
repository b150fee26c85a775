import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { currentJob, defineJob, PerformLater, remoteJob } from "ts-sidekiq";
import { gapOf } from "#lib/limits/rate.js";
import { countWaiting, peekWaiting, returnWaiting } from "#lib/redis/limits/waiting.js";
import { eventually } from "../support/eventually.js";
import { range } from "../support/range.js";
import { useRedis } from "../support/redis.js";
import { work } from "../support/server.js";
import { connectionTo, forgetPastWorkers, untilTidy, untilWaiting, waiting } from "./support.js";

/** A job that notes the arguments of each run in `ran`. */
function recorded(name, options, perform = () => {}) {
  const ran = [];
  const job = defineJob(name, (...args) => (ran.push(args.length === 1 ? args[0] : args), perform(...args)), options);
  return { job, ran, until: (count) => eventually(() => assert.equal(ran.length, count)) };
}

const byText = (one, other) => String(one).localeCompare(String(other));
const rows = (count) => range(count).map((n) => [n]);

describe("the limit option", () => {
  const define = (limit) => () => defineJob("Sync", () => {}, { limit });

  it("reads rates", () => {
    const rates = ["10/s", "100/m", "1/h", "24/d", "300/15m", "0.5/s", "1/250ms"];
    assert.deepEqual(rates.map(gapOf), [100, 600, 3_600_000, 3_600_000, 3000, 2000, 250]);
  });

  it("refuses what it cannot hold, and says how to write it", () => {
    for (const rate of [10, "10", "0/s", "10/0s", "10/sec", "-1/s", "10 / s", "1/400d"])
      assert.throws(define({ rate }), /"limit.rate" must be a rate such as "10\/s"/);
    assert.throws(define({ concurrency: 0 }), /"limit.concurrency" must be a whole number of 1 or more/);
    assert.throws(define({ key: String }), /"limit" needs a rate or a concurrency/);
    assert.throws(define({ concurency: 1 }), /Did you mean "?concurrency/);
    assert.throws(() => remoteJob("Sync", { limit: { rate: "1/s" } }), /acts in the worker/);
  });
});

describe("a limit", () => {
  const redis = useRedis();

  async function commandCount() {
    const stats = await redis.client.info("commandstats");
    return [...stats.matchAll(/:calls=(\d+)/g)].reduce((sum, [, calls]) => sum + Number(calls), 0);
  }

  it("takes no slot for a job that waits, and a busy key delays no other", async () => {
    const { job, ran, until } = recorded("Sync", { limit: { rate: "1/h", key: (account) => account } });
    await job.performBulk([...range(2000).map((n) => ["busy", n]), ["other", 0]]);
    const server = await work([job], { concurrency: 1 });

    await until(2);
    await untilWaiting(redis, 1999);
    assert.deepEqual(ran, [
      ["busy", 0],
      ["other", 0],
    ]);
    assert.equal(server.health().busy, 0);
    assert.equal(await redis.client.lLen("queue:default"), 0);
  });

  it("serves other keys and other jobs while one key could fill every slot", async () => {
    const busy = recorded("Sync", { limit: { rate: "1000/s", key: (account) => account } }, () => sleep(20));
    const plain = recorded("Plain");
    await busy.job.performBulk(range(2000).map(() => ["busy"]));
    await work([busy.job, plain.job], { concurrency: 50 }).then(async (server) => {
      await eventually(async () => (await redis.client.lLen("queue:default")) === 0);
      await server.stop();
    });
    await work([busy.job, plain.job], { concurrency: 1 });

    await Promise.all([busy.job.performAsync("other"), plain.job.performAsync()]);
    await eventually(() => busy.ran.includes("other") && plain.ran.length === 1);
    assert((await waiting(redis)) > 0);
  });

  it("fetches a job twice, at a cost that does not grow with the line", async () => {
    const { job, ran, until } = recorded("Sync", { limit: { rate: "2500/s" } });
    await work([job]);
    const costOf = async (count) => {
      const before = await commandCount();
      ran.length = 0;
      await job.performBulk(rows(count));
      await until(count);
      assert.deepEqual(ran, range(count));
      return ((await commandCount()) - before) / count;
    };

    for (const count of [500, 5000]) assert((await costOf(count)) < 40);
    const { calls } = /cmdstat_lpush:calls=(?<calls>\d+)/.exec(await redis.client.info("commandstats")).groups;
    assert(calls < 20 && !(await redis.client.info("commandstats")).includes("rpush"), "no job went back to the queue");
  });

  it("sends little while jobs wait", async () => {
    const { job } = recorded("Sync", { limit: { rate: "1/h" } });
    await job.performBulk(rows(1000));
    await work([job]);
    await untilWaiting(redis, 999);

    const before = await commandCount();
    await sleep(1000);
    assert((await commandCount()) - before < 150);
  });

  it("handles many keys, and leaves nothing behind", async () => {
    const { job, until } = recorded("Sync", { limit: { concurrency: 1, key: (id) => id } });
    await job.performBulk(rows(10_000));
    await work([job], { concurrency: 50 });

    await until(10_000);
    await untilTidy(redis);
    const left = await redis.client.keys("ts-sidekiq:limit:*");
    assert.deepEqual(left.toSorted(byText), ["ts-sidekiq:limit:keepers", "ts-sidekiq:limit:ticket"]);
  });

  it("remembers a rate while nothing waits", async () => {
    const { job, until } = recorded("Sync", { limit: { rate: "1/h" } });
    await work([job]);
    await job.performAsync(1);
    await until(1);
    await untilTidy(redis);

    await job.performAsync(2);
    await untilWaiting(redis, 1);
    assert.equal(await redis.client.pTTL('ts-sidekiq:limit:lane:["Sync"]'), -1);
  });

  it("keeps two identical payloads apart, byte for byte", async () => {
    const texts = [];
    const { job, until } = recorded("Sync", { limit: { concurrency: 1 } }, () => texts.push(currentJob().text));
    const text = '{"class":"Sync", "args":[393087288629462191,1.0,[],{},"é"],"jid":"a","queue":"default"}';
    await redis.client.lPush("queue:default", [text, text]);
    await work([job]);

    await until(2);
    assert.deepEqual(texts, [text, text]);
  });

  it("tells keys apart by their text, whatever they hold", async () => {
    const { job, ran, until } = recorded("Sync", { limit: { rate: "1/h", key: (key) => key } });
    const long = "x".repeat(100_000);
    const distinct = [
      7,
      null,
      "",
      "null",
      'a"]\n',
      ["a", "b"],
      ["a,b"],
      `${long}1`,
      `${long}2`,
      2n ** 62n,
      2n ** 62n + 1n,
    ];
    await job.performBulk([...distinct, "7", undefined, ["a", "b"], `${long}1`].map((key) => [key]));
    await work([job]);

    await until(distinct.length);
    await untilWaiting(redis, 4);
    assert.deepEqual(new Set(ran), new Set(distinct));
  });

  it("fails a job whose key cannot be worked out, and goes on", async () => {
    const { job, until } = recorded("Sync", { limit: { concurrency: 1, key: (key) => key } });
    await job.performBulk([[{ id: 1 }], [1]]);
    await work([job]);

    await until(1);
    const [entry] = await eventually(async () =>
      (await redis.client.zCard("retry")) ? redis.client.zRange("retry", 0, 0) : null,
    );
    assert.match(JSON.parse(entry).error_message, /key of the limit on Sync must be a string/);
    assert.equal(await redis.client.exists("ts-sidekiq:limit:arrivals:default"), 0);
  });

  it("frees the permit of a job that fails, and limits its retry", async () => {
    const { job, ran, until } = recorded("Sync", { limit: { rate: "1/h", concurrency: 1 } }, () => assert.fail());
    await job.performAsync(1);
    await work([job]);
    await until(1);
    await eventually(() => redis.client.zCard("retry"));
    await untilTidy(redis);

    await redis.client.sendCommand(["ZUNIONSTORE", "retry", "1", "retry", "WEIGHTS", "0"]);
    await untilWaiting(redis, 1);
    assert.deepEqual(ran, [1]);
  });

  it("keeps the permit of a handler that outlives its timeout, until it returns", async () => {
    let finish;
    const options = { limit: { concurrency: 1 }, timeout: "20ms" };
    const { job, ran, until } = recorded(
      "Sync",
      options,
      (n) => n === 0 && new Promise((resolve) => (finish = resolve)),
    );
    await job.performBulk(rows(2));
    await work([job]);
    await eventually(() => redis.client.zCard("retry"));
    assert.deepEqual([ran, await waiting(redis)], [[0], 1]);

    finish();
    await until(2);
    await untilTidy(redis);
  });

  it("is shared by name, across classes and queues", async () => {
    let running = 0;
    let most = 0;
    const perform = async () => {
      most = Math.max(most, ++running);
      await sleep(5);
      running--;
    };
    const limit = { name: "crm", concurrency: 2 };
    const [read, write] = [recorded("Read", { limit }, perform), recorded("Write", { limit, queue: "low" }, perform)];
    await Promise.all([read.job.performBulk(rows(20)), write.job.performBulk(rows(20))]);
    await work([read.job, write.job], { queues: ["default", "low"] });

    await Promise.all([read.until(20), write.until(20)]);
    assert.equal(most, 2);
    await untilTidy(redis);
  });

  it("stops the boot when jobs that share it disagree", async () => {
    const jobs = [1, 2].map(
      (concurrency) => recorded(`Job${concurrency}`, { limit: { name: "crm", concurrency } }).job,
    );
    await assert.rejects(work(jobs), /Job1 and Job2 share the limit "crm", but differ/);
  });

  it("belongs to one method, whose key gets the serialized arguments", async () => {
    const calls = [];
    class Report extends PerformLater("Report", { send: { limit: { rate: "1/h", key: (id) => id } }, show: true }) {
      static Async = this.async({ deserialize: (id) => Object.assign(new Report(), { id }) });
      send = () => calls.push(`send ${this.id}`);
      show = () => calls.push(`show ${this.id}`);
    }
    await Promise.all([1, 1, 2].flatMap((id) => [Report.showLater(id), Report.sendLater(id)]));
    await work([Report]);

    await eventually(() =>
      assert.deepEqual(calls.toSorted(byText), ["send 1", "send 2", "show 1", "show 1", "show 2"]),
    );
    assert.deepEqual(await countWaiting(connectionTo(redis)), [
      { limit: "Report::Async::Proxy#send", queue: "default", waiting: 1 },
    ]);
  });

  it("starts nothing from a paused queue", async () => {
    const { job, ran, until } = recorded("Sync", { limit: { rate: "20/s" } });
    await job.performBulk(rows(30));
    await work([job]);
    await eventually(() => ran.length);
    await redis.client.sAdd("paused", "default");
    const left = await waiting(redis);
    await sleep(300);
    assert((await waiting(redis)) >= left);

    await redis.client.del("paused");
    await until(30);
  });

  it("leaves its jobs to the workers that have it, on a queue shared with another service", async () => {
    const { job, ran, until } = recorded("Sync", { limit: { rate: "20/s" } });
    await work([job]);
    await job.performBulk(rows(30));
    await eventually(() => ran.length);
    await work([recorded("Other").job]);

    await until(30);
    assert.deepEqual(ran, range(30));
    assert.equal(await redis.client.zCard("retry"), 0);
  });

  it("keeps its lines from that service while its own workers restart", async () => {
    const { job, ran, until } = recorded("Sync", { limit: { rate: "20/s" } });
    await job.performBulk(rows(30));
    const first = await work([job]);
    await eventually(async () => (await redis.client.lLen("queue:default")) === 0 && ran.length);
    await first.stop();
    await work([recorded("Other").job]);
    await sleep(500);
    await work([job]);

    await until(30);
    assert.deepEqual(ran, range(30));
  });

  describe("after a deploy", () => {
    async function parkUnder(limit, count) {
      const { job, ran } = recorded("Sync", { limit });
      await job.performBulk(rows(count));
      const server = await work([job]);
      await eventually(async () => (await redis.client.lLen("queue:default")) === 0 && ran.length > 0);
      await server.stop();
      return range(count).slice(ran.length);
    }

    for (const [change, limit] of Object.entries({ "removes it": undefined, "raises it": { rate: "1000/s" } })) {
      it(`that ${change}, lets the jobs that wait go at the new pace`, async () => {
        const left = await parkUnder({ rate: "1/s" }, 100);
        const { job, ran, until } = recorded("Sync", { limit });
        await work([job]);

        await until(left.length);
        assert.deepEqual(ran, left);
        await untilTidy(redis);
      });
    }

    it("that removes the class, sends the jobs that wait to retry", async () => {
      const left = await parkUnder({ rate: "5/s" }, 8);
      await forgetPastWorkers(redis);
      await work([recorded("Other").job]);

      await eventually(async () => assert.equal(await redis.client.zCard("retry"), left.length));
      await untilTidy(redis);
    });

    it("that gives the queue up, the jobs that wait can be listed and returned to it", async () => {
      const left = await parkUnder({ rate: "1/h", key: (n) => n % 2 }, 1300).then(() => waiting(redis));
      const connection = connectionTo(redis);
      const keys = await peekWaiting(connection, "default", 10);
      assert.deepEqual(keys.map(({ limit, key, running }) => [limit, key, running]).toSorted(byText), [
        ["Sync", "0", 0],
        ["Sync", "1", 0],
      ]);
      assert.equal(keys[0].waiting + keys[1].waiting, left);

      assert.equal(await returnWaiting(connection, "default"), left);
      const queued = (await redis.client.lRange("queue:default", 0, -1))
        .map((text) => JSON.parse(text).args[0])
        .toReversed();
      for (const key of [0, 1]) {
        const ofKey = queued.filter((n) => n % 2 === key);
        assert.deepEqual(
          ofKey,
          range(1300)
            .filter((n) => n % 2 === key)
            .slice(-ofKey.length),
        );
      }
      assert.equal(queued.length, left);
      await untilTidy(redis);
    });
  });
});
