import assert from "node:assert/strict";
import { hostname } from "node:os";
import { defineJob } from "ts-sidekiq";
import { eventually } from "../support/eventually.js";
import { useRedis } from "../support/redis.js";
import { gate, pushRaw, serve } from "../support/server.js";

describe("a worker's heartbeat", () => {
  const redis = useRedis();
  const Probe = defineJob("Probe", (fails) => assert.ok(!fails));
  const liveness = "1500ms";

  it("describes the process from the start, and is gone when it stops", async () => {
    const server = await serve({
      jobs: [Probe],
      queues: [["high", 3], "low"],
      concurrency: 4,
      tag: "shop",
      labels: ["eu"],
    });
    const { identity } = server;
    assert.match(identity, new RegExp(`^${hostname()}:${process.pid}:[0-9a-f]{12}$`));
    assert.deepEqual(await redis.client.sMembers("processes"), [identity]);
    const { info, beat, rss, rtt_us, ...status } = await redis.client.hGetAll(identity);
    assert.deepEqual(status, { busy: "0", concurrency: "4", quiet: "false" });
    assert.match(`${beat} ${rss} ${rtt_us}`, /^\d{10}\.\d+ \d{5,7} \d+$/);
    assert.match(info, /"started_at":\d{10}\.\d+/);
    const weights = { high: 3, low: 1 };
    const expected = {
      pid: process.pid,
      tag: "shop",
      queues: ["high", "low"],
      weights: [weights],
      identity,
      embedded: true,
    };
    assert.deepEqual({ ...JSON.parse(info), ...expected, labels: ["ts-sidekiq", "eu"] }, JSON.parse(info));
    assert.deepEqual(JSON.parse(info).capsules, { default: { concurrency: 4, mode: "weighted", weights } });
    assert.ok((await redis.client.ttl(identity)) <= 60 && (await redis.client.ttl(identity)) > 0);

    server.quiet();
    await eventually(async () => (await redis.client.hGet(identity, "quiet")) === "true");
    await server.stop();
    assert.deepEqual(await redis.client.keys(`*${identity}*`), []);
    assert.equal(await redis.client.exists("processes"), 0);
  });

  it("shows the running jobs under both of Sidekiq's key names, a huge one in brief", async () => {
    const release = gate();
    const text = '{"class":"Wait","args":[393087288629462191, 1.0],"jid":"a","queue":"default"}';
    await pushRaw(redis, text);
    await pushRaw(redis, { class: "Wait", jid: "b", args: ["x".repeat(1e6)] });
    const { identity } = await serve({ jobs: [defineJob("Wait", () => release)], liveness });
    await eventually(async () => (await redis.client.hGet(identity, "busy")) === "2");
    for (const key of [`${identity}:work`, `${identity}:workers`]) {
      const work = (await redis.client.hVals(key)).map((record) => JSON.parse(record));
      const brief = '{"class":"Wait","jid":"b","queue":"default","args":["(not shown)"]}';
      assert.deepEqual(work.map(({ payload }) => payload).toSorted(), [text, brief]);
      assert.ok(work.every(({ queue, run_at }) => queue === "default" && Number.isInteger(run_at)));
      assert.ok((await redis.client.ttl(key)) > 0);
    }
    release.resolve();
    await eventually(async () => (await redis.client.exists([`${identity}:work`, `${identity}:workers`])) === 0);
  });

  it("comes back after Ruby's Web UI has pruned it, and passes over a signal that it does not know", async () => {
    const server = await serve({ jobs: [Probe], liveness });
    await redis.client.del(["processes", server.identity]);
    await eventually(() => redis.client.sIsMember("processes", server.identity));
    await redis.client.lPush(`${server.identity}-signals`, ["KILL", "TERM"]);
    await server.stopped;
    assert.equal(await redis.client.sCard("processes"), 0);
  });

  it("counts a failed run in both counters, in all and by day, on top of Ruby's counts", async () => {
    await redis.client.set("stat:processed", "100");
    await Probe.performBulk([[false], [true], [false]]);
    await serve({ jobs: [Probe] });
    await eventually(async () =>
      assert.deepEqual(await redis.client.mGet(["stat:processed", "stat:failed"]), ["103", "1"]),
    );
    for (const [name, count] of [
      ["processed", 3],
      ["failed", 1],
    ]) {
      const days = await redis.client.keys(`stat:${name}:????-??-??`);
      assert.equal(
        (await redis.client.mGet(days)).reduce((sum, value) => sum + Number(value), 0),
        count,
      );
      assert.ok((await redis.client.ttl(days[0])) > 4.9 * 365 * 86_400);
    }
  });
});
