import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { push } from "ts-sidekiq";
import { eventually } from "../support/eventually.js";
import { freePort, HOST } from "../support/port.js";
import { startProxy } from "../support/proxy.js";
import { startRedis, useRedis } from "../support/redis.js";
import { entries, makeDue, waitForEntries } from "../support/server.js";
import {
  clientOf,
  enqueue,
  enqueueSilent,
  heldBy,
  leftovers,
  LIVENESS_MS,
  logsOf,
  newGate,
  outlastLeases,
  startMember,
  startSteady,
  untilProcessed,
  withRedisOptions,
} from "./fleet.js";

const [AWAY, BACK] = ["Redis is unavailable", "Redis is back"];
const IMPATIENT = withRedisOptions({ timeout: "1s" });
const QUICK = { class: "Quick", args: [] };

describe("a push while Redis is away", () => {
  const redis = useRedis();

  it("was surely not made if Redis is down, and is not made later", async () => {
    await redis.stop();
    await assert.rejects(push(QUICK), {
      mayHaveBeenPushed: false,
      message: /^Quick was not pushed.*Check that it is running/,
    });
    await redis.restart();
    await push(QUICK);
    assert.equal(await redis.client.lLen("queue:default"), 1);
  });

  it("was surely not made if Redis is silent from the start, by the default deadline", async () => {
    redis.process.signal("SIGSTOP");
    await assert.rejects(push(QUICK), { mayHaveBeenPushed: false, message: /no answer within 4 s/ });
    redis.process.signal("SIGCONT");
    await push(QUICK);
    assert.equal(await redis.client.lLen("queue:default"), 1);
  });

  for (const cut of [false, true]) {
    it(`may have been made if ${cut ? "the connection breaks" : "no reply comes"}, and is not made again`, async () => {
      const proxy = await startProxy(redis);
      const client = clientOf({ url: proxy.url, timeout: "1s" });
      await client.push(QUICK);
      void proxy.dropNextReply(/LPUSH/, { cut });
      await assert.rejects(client.push(QUICK), { mayHaveBeenPushed: true, message: /may or may not have been pushed/ });
      await client.push(QUICK);
      assert.equal(await redis.client.lLen("queue:default"), 3);
    });
  }

  it("does not blame Redis for a blocked event loop", async () => {
    const client = clientOf({ url: redis.url, timeout: "1s" });
    await client.push(QUICK);
    const pushed = client.push(QUICK);
    await new Promise((resolve) => process.nextTick(resolve));
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1_200);
    assert.match(await pushed, /^\w{24}$/);
  });
});

describe("a worker while Redis is away", () => {
  const redis = useRedis();

  for (const keepData of [true, false]) {
    it(`keeps its jobs and their outcomes until Redis is back ${keepData ? "with its data" : "empty"}`, async () => {
      const [during, after] = [await newGate(), await newGate()];
      const [failing] = await Promise.all([enqueue("GatedFailure", during.path), enqueue("Gated", after.path)]);
      const holder = await startMember(redis, ["-c", "2"]);
      await holder.waitForLogs({ msg: "began" }, 2);
      const other = await startMember(redis);

      await redis.stop();
      during.open();
      await holder.waitForLog({ msg: "fail" });
      for (const worker of [holder, other]) await worker.waitForLog({ msg: AWAY });
      await sleep(LIVENESS_MS);
      await redis.restart({ keepData });
      assert.ok((await holder.waitForLog({ msg: BACK })).elapsed > 1);
      assert.equal((await waitForEntries(redis, "retry", 1))[0].job.jid, failing);
      await outlastLeases(redis, other, 1);
      assert.equal((await heldBy(redis, holder)).length, 1);

      after.open();
      await untilProcessed(redis, 2);
      assert.equal(logsOf([holder, other], "began").length, 2);
      for (const worker of [holder, other])
        assert.deepEqual(
          [AWAY, BACK].map((msg) => logsOf(worker, msg).length),
          [1, 1],
        );
    });
  }

  it("gives the others two thirds of a lease to come back, though their leases lapsed meanwhile", async () => {
    const [rescuer, straggler] = await Promise.all([startMember(redis), startMember(redis)]);
    await outlastLeases(redis, rescuer, 1);
    await redis.stop();
    await straggler.kill();
    await sleep(LIVENESS_MS);
    const backAt = Date.now();
    await redis.restart();
    const { time } = await rescuer.waitForLog({ msg: /^recovered/, worker: straggler.ready.identity });
    assert.ok(time - backAt >= (LIVENESS_MS * 2) / 3, `recovered after ${time - backAt} ms`);
  });

  it("reconnects when its packets are swallowed, and says so once even with no slot free", async () => {
    const [proxy, gate] = [await startProxy(redis), await newGate()];
    await enqueue("Gated", gate.path);
    const worker = await startMember(proxy, ["-c", "1"], IMPATIENT);
    await worker.waitForLog({ msg: "began" });
    proxy.swallow();
    await worker.waitForLog({ msg: AWAY });
    proxy.heal();
    await worker.waitForLog({ msg: BACK });
    await outlastLeases(redis, worker, 1);

    gate.open();
    await worker.waitForLog({ msg: "done", jid: await enqueue("Quick") });
    assert.deepEqual(
      [AWAY, BACK, "began"].map((msg) => logsOf(worker, msg).length),
      [1, 1, 2],
    );
  });

  it("runs a job once whose fetch had no reply, and retries once a job whose failure had none", async () => {
    const [proxy, gate] = [await startProxy(redis), await newGate()];
    // The fetch that an idle worker sends beforehand waits on the first queue.
    const worker = await startMember(proxy, ["-c", "1", "-q", "first", "-q", "default"], IMPATIENT);
    await eventually(async () => assert.match(await redis.client.info("clients"), /blocked_clients:2/));
    const fetchDropped = proxy.dropNextReply(/in-flight/);
    const jid = await enqueue("GatedFailure", gate.path);
    await fetchDropped;
    await worker.waitForLog({ msg: "began", jid });

    const failureDropped = proxy.dropNextReply(/failed after the gate/, { cut: true });
    gate.open();
    await failureDropped;
    await worker.waitForLogs({ msg: BACK }, 2);
    await worker.stop();
    assert.equal(logsOf(worker, "began").length, 1);
    assert.equal((await entries(redis, "retry")).length, 1);
    assert.equal(await redis.client.get("stat:failed"), "1");
    assert.deepEqual(await leftovers(redis), ["retry"]);
  });

  it("carries on after its primary was demoted, and a scheduled job stays scheduled", async () => {
    const worker = await startMember(redis);
    const jid = await push({ ...QUICK, at: new Date(Date.now() + 3_600_000) });
    await redis.client
      .multi()
      .addCommand(["ZUNIONSTORE", "schedule", "1", "schedule", "WEIGHTS", "0.5"])
      .addCommand(["REPLICAOF", HOST, String(await freePort())])
      .exec();
    assert.match((await worker.waitForLog({ msg: AWAY })).err.message, /It is not the primary/);
    await assert.rejects(push(QUICK), { mayHaveBeenPushed: false, message: /It is not the primary/ });
    await sleep(1_000);
    assert.equal(await redis.client.zCard("schedule"), 1);

    await redis.client.sendCommand(["REPLICAOF", "NO", "ONE"]);
    await worker.waitForLog({ msg: "done", jid });
    await worker.waitForLog({ msg: "done", jid: await push(QUICK) });
    assert.equal(logsOf(worker, AWAY).length, 1);
  });

  it("writes its job again to a Redis that has gone back to before the push", async () => {
    const gate = await newGate();
    const worker = await startMember(redis);
    await redis.client.sendCommand(["SAVE"]);
    const jid = await enqueue("GatedFailure", gate.path);
    await worker.waitForLog({ msg: "began" });
    await redis.kill();
    await redis.restart();

    await worker.waitForLog({ msg: /Redis has lost data/, jobs: 1 });
    gate.open();
    assert.equal((await waitForEntries(redis, "retry", 1))[0].job.jid, jid);
  });

  it("goes on after Redis has forgotten its scripts", async () => {
    const worker = await startMember(redis);
    await redis.client.scriptFlush();
    await worker.waitForLog({ msg: "done", jid: await enqueue("Quick") });
    await outlastLeases(redis, worker, 0.3);
    assert.deepEqual(
      worker.logs.filter(({ level }) => level > 30),
      [],
    );
  });
});

describe("a Redis at its maxmemory", () => {
  it("refuses pushes clearly, and is drained all the same", async () => {
    const redis = await startRedis();
    const [client, gate] = [clientOf({ url: redis.url }), await newGate()];
    gate.open();
    await client.pushBulk({ class: "Silent", args: Array.from({ length: 3_000 }, () => ["x".repeat(1_000)]) });
    await client.push({ class: "GatedFailure", args: [gate.path] });
    await client.push({ ...QUICK, at: new Date(Date.now() + 3_600_000) });
    await makeDue(redis, "schedule");
    await redis.client.configSet("maxmemory", "1");
    await assert.rejects(client.push(QUICK), { mayHaveBeenPushed: false, message: /It is at its maxmemory/ });

    const worker = await startMember(redis);
    await untilProcessed(redis, 3_002);
    assert.equal((await entries(redis, "retry")).length, 1);
    assert.equal((await worker.stop()).code, 0);
    assert.deepEqual(await leftovers(redis), ["retry"]);
  });
});

describe("a worker's demands on Redis", () => {
  const redis = useRedis();
  const stat = async (name) => Number(new RegExp(`${name}:(\\d+)`).exec(await redis.client.info())[1]);

  it("are the same few connections at any concurrency, and few commands when idle", async () => {
    await enqueueSilent(1);
    const before = await stat("connected_clients");
    for (const [round, concurrency] of [1, 200].entries()) {
      const worker = await startSteady(redis, ["-c", String(concurrency)]);
      await Promise.all(Array.from({ length: concurrency }, () => enqueue("Nap", 100)));
      await untilProcessed(redis, [2, 202][round]);
      await eventually(async () => assert.equal((await stat("connected_clients")) - before, 4));
      if (concurrency === 1) await worker.stop();
    }
    const [reads, since] = [await stat("total_reads_processed"), performance.now()];
    await sleep(2_000);
    const perSecond = ((await stat("total_reads_processed")) - reads) / ((performance.now() - since) / 1000);
    assert.ok(perSecond < 10, `${perSecond} requests a second`);
  });
});
