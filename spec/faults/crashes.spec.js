import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { pathToFileURL } from "node:url";
import { defineJob, push, remoteJob } from "ts-sidekiq";
import { eventually } from "../support/eventually.js";
import { fixture } from "../support/files.js";
import { useRedis } from "../support/redis.js";
import { entries, gate, pushRaw, serve, waitForEntries } from "../support/server.js";
import {
  enqueue,
  enqueueSilent,
  heldBy,
  leftovers,
  logsOf,
  newGate,
  outlastLeases,
  startMember,
  startSteady,
  untilProcessed,
} from "./fleet.js";

const RECOVERED = "recovered the jobs of a dead worker";
const GIVEN_UP = /given up for dead/;

describe("a worker that dies, or only seems to", () => {
  const redis = useRedis();

  it("has its jobs put back at the front of their queue, in order and byte for byte", async () => {
    const texts = ["a", "b", "c"].map(
      (letter) =>
        `{"class":"Endless","args":[393087288629462191, 1.0,[],{}],"jid":"${letter.repeat(24)}","locale":"fr"}`,
    );
    for (const text of texts) await pushRaw(redis, text);
    const [victim, rescuer] = await Promise.all([startMember(redis, ["-c", "2"]), startMember(redis, ["-q", "other"])]);
    await victim.waitForLogs({ msg: "began" }, 2);
    // As Ruby may.
    await redis.client.del("processes");
    await victim.kill();

    await rescuer.waitForLog({ msg: RECOVERED, worker: victim.ready.identity, jobs: 2 });
    assert.deepEqual(await redis.client.lRange("queue:default", 0, -1), texts.toReversed());
    assert.equal(await redis.client.get("stat:failed"), null);
    await rescuer.stop();
    assert.deepEqual(await leftovers(redis), ["queue:default", "ts-sidekiq:crashes"]);
    assert.ok((await redis.client.ttl("ts-sidekiq:crashes")) > 0);
  });

  it("is recovered by the next worker to start, and nothing is left of either", async () => {
    const gate = await newGate();
    const jid = await enqueue("Gated", gate.path);
    const victim = await startMember(redis);
    await victim.waitForLog({ msg: "began" });
    await victim.kill();
    gate.open();

    const next = await startMember(redis);
    await next.waitForLog({ msg: "done", jid });
    assert.equal((await next.stop()).code, 0);
    assert.deepEqual(await leftovers(redis), []);
  });

  it("takes a lease by default that ends soon enough for a recovery within 20 s", async () => {
    const worker = await startSteady(redis);
    const leaseEnd = await redis.client.zScore("ts-sidekiq:leases", worker.ready.identity);
    const [seconds] = await redis.client.time();
    assert.ok(leaseEnd <= (Number(seconds) + 16) * 1000);
  });

  it("runs a job once that blocks the event loop for three leases, whatever the hosts' clocks say", async () => {
    const skewed = (hours) => ({
      env: {
        SKEW_MS: String(hours * 3_600_000),
        NODE_OPTIONS: `--import=${pathToFileURL(fixture("faults/skewed-clock.js")).href}`,
      },
    });
    const gate = await newGate();
    const jid = await enqueue("Blocking", gate.path);
    const behind = await startMember(redis, [], skewed(-5));
    await behind.waitForLog({ msg: "began" });
    const ahead = await startMember(redis, [], skewed(5));
    assert.ok(ahead.ready.time - behind.ready.time > 9 * 3_600_000);
    await outlastLeases(redis, ahead, 3);

    gate.open();
    await behind.waitForLog({ msg: "done", jid });
    assert.equal(logsOf([behind, ahead], "began").length, 1);
    await ahead.kill();
    await behind.waitForLog({ msg: RECOVERED, worker: ahead.ready.identity });
  });

  for (const late of ["fail", "return"]) {
    it(`cannot ${late} over what happened while it was frozen, and rejoins`, async () => {
      const gate = await newGate();
      const run = await remoteJob("Partisan").dispatch(gate.path);
      const frozen = await startMember(redis, [], { env: { LATE: late } });
      await frozen.waitForLog({ msg: "began" });
      frozen.signal("SIGSTOP");
      const other = await startMember(redis);
      assert.equal(await run.wait("30s"), other.pid);
      await other.stop();

      gate.open();
      frozen.signal("SIGCONT");
      await frozen.waitForLog({ msg: GIVEN_UP, jobs: 1 });
      await frozen.waitForLog({ msg: "done", jid: await enqueue("Quick") });
      await untilProcessed(redis, 2);
      assert.equal(await redis.client.exists(["retry", "stat:failed"]), 0);
      assert.equal(await remoteJob("Partisan").attach(run.jid).wait("30s"), other.pid);
    });
  }

  it("aborts the jobs that it has lost, once it thaws", async () => {
    await enqueue("Endless");
    const [frozen, rescuer] = await Promise.all([startMember(redis, ["-c", "1"]), startMember(redis, ["-q", "other"])]);
    await frozen.waitForLog({ msg: "began" });
    frozen.signal("SIGSTOP");
    await rescuer.waitForLog({ msg: RECOVERED });
    frozen.signal("SIGCONT");
    await frozen.waitForLog({ msg: "aborted" });
    await frozen.stop();
    assert.equal(await redis.client.lLen("queue:default"), 1);
  });
});

describe("a job that kills its process", () => {
  const redis = useRedis();
  const crashCounts = async () => Object.values(await redis.client.hGetAll("ts-sidekiq:crashes"));
  const makeSuspect = async (queue) => {
    const payload = await redis.client.lIndex(`queue:${queue}`, 0);
    await redis.client.hSet("ts-sidekiq:crashes", createHash("sha1").update(payload).digest("hex"), "2");
  };

  it("is tried alone in its whole process, capsules included", async () => {
    const [order, release] = [[], gate()];
    const jobs = [
      defineJob("Long", () => (order.push("long"), release)),
      defineJob("Suspect", () => order.push("suspect")),
      defineJob("Later", () => order.push("later")),
    ];
    await push({ class: "Long", args: [], queue: "aside" });
    const server = await serve({ jobs, capsules: { aside: { queues: ["aside"] } } });
    await eventually(() => order.length);
    await push({ class: "Suspect", args: [], queue: "staged" });
    await makeSuspect("staged");
    await redis.client.rename("queue:staged", "queue:default");
    await eventually(() => server.health().busy === 2);
    await push({ class: "Later", args: [], queue: "aside" });

    order.push("released");
    release.resolve();
    await untilProcessed(redis, 3);
    assert.deepEqual(order, ["long", "released", "suspect", "later"]);
  });

  it("goes to dead after three recoveries, and the jobs beside it complete", async () => {
    const innocents = await Promise.all([enqueue("Nap", 300), enqueue("Nap", 300)]);
    const poison = await enqueue("Poison", 100);
    innocents.push(await enqueue("Nap", 300));
    const fleet = await startMember(redis, ["--processes", "1"]);

    const [{ job }] = await waitForEntries(redis, "dead", 1);
    assert.deepEqual([job.jid, job.error_class], [poison, "PoisonJobError"]);
    assert.match(job.error_message, /kept dying while it ran this job/);
    await fleet.waitForLog({ msg: "mourned", jid: poison });
    for (const jid of innocents) await fleet.waitForLog({ msg: "done", jid });
    assert.equal(logsOf(fleet, "began", poison).length, 3);
    await fleet.stop();
    assert.deepEqual(await leftovers(redis), ["dead"]);
  });

  it("makes no suspects of the jobs that were fetched ahead of their turn", async () => {
    const rescuer = await startMember(redis, ["-q", "other"]);
    await enqueueSilent(5_000);
    await enqueue("Poison");
    await enqueueSilent(1_000);
    for (const crashes of [1, 2]) {
      // The second worker is fetching ahead too by the time that it meets the poison.
      if (crashes === 2)
        await redis.client.rPush(
          "queue:default",
          Array.from({ length: 5_000 }, (_, n) => `{"class":"Silent","args":[${n}],"jid":"x"}`),
        );
      const victim = await startMember(redis, ["-c", "2"]);
      await victim.waitForExit();
      await rescuer.waitForLogs({ msg: RECOVERED }, crashes);
    }
    const suspects = (await crashCounts()).filter((count) => count === "2");
    assert.ok(suspects.length >= 1 && suspects.length <= 2, `${suspects.length} suspects`);
  });

  it("does not take an innocent suspect with it, whose trial it has interrupted", async () => {
    const gate = await newGate();
    const innocent = await enqueue("Gated", gate.path);
    await makeSuspect("default");
    await enqueue("Poison");

    // The trial outlasts the worker's patience, and the poison is let in beside it.
    const victim = await startMember(redis);
    await victim.waitForExit();
    assert.deepEqual(
      logsOf(victim, "began").map(({ name }) => name),
      ["Gated", "Poison"],
    );
    gate.open();
    await (await startMember(redis)).waitForLog({ msg: "began", jid: innocent });
    await untilProcessed(redis, 1);
    assert.deepEqual(await entries(redis, "dead"), []);
  });
});

describe("a worker that is told to stop", () => {
  const redis = useRedis();

  it("aborts a job that never ends, puts it back uncounted, and exits", async () => {
    await enqueue("Endless");
    const queued = await redis.client.lRange("queue:default", 0, -1);
    const worker = await startMember(redis, ["-t", "0.3"]);
    await worker.waitForLog({ msg: "began" });
    assert.equal((await worker.stop()).code, 0);
    assert.equal(logsOf(worker, "aborted").length, 1);
    assert.deepEqual(await redis.client.lRange("queue:default", 0, -1), queued);
    assert.deepEqual(await leftovers(redis), ["queue:default"]);
  });

  it("retries a job that fails meanwhile", async () => {
    const gate = await newGate();
    const jid = await enqueue("GatedFailure", gate.path);
    const worker = await startMember(redis);
    await worker.waitForLog({ msg: "began" });
    worker.signal("SIGTERM");
    await worker.waitForLog({ msg: "stopping" });
    gate.open();
    await worker.waitForExit();
    assert.deepEqual(
      (await entries(redis, "retry")).map(({ job }) => job.jid),
      [jid],
    );
  });

  it("still writes the outcome of a job that blocks the event loop past the timeout", async () => {
    const gate = await newGate();
    await enqueue("BlockingAtTerm", gate.path);
    const worker = await startMember(redis, ["-t", "1"]);
    await worker.waitForLog({ msg: "began" });
    worker.signal("SIGTERM");
    await outlastLeases(redis, worker, 1);
    gate.open();
    await worker.waitForExit();
    assert.equal(await redis.client.get("stat:processed"), "1");
    assert.deepEqual(await leftovers(redis), []);
  });

  it("puts back a job that hardly lets the event loop turn, with no crash counted", async () => {
    const gate = await newGate();
    await enqueue("Hogging", gate.path, 1_000);
    const worker = await startSteady(redis, ["-t", "0"]);
    await worker.waitForLog({ msg: "began" });
    worker.signal("SIGTERM");
    const gaveUp = () => logsOf(worker, "could not leave Redis in time; another worker will recover this one's jobs");
    await eventually(async () => gaveUp().length > 0 || !(await redis.client.exists("ts-sidekiq:leases")));
    gate.open();
    await worker.waitForExit();
    assert.deepEqual(gaveUp(), []);
    assert.deepEqual(await leftovers(redis), ["queue:default"]);
  });

  it("exits though Redis is away, and its job is recovered later", async () => {
    await enqueue("Endless");
    const worker = await startMember(redis, ["-t", "0.1"]);
    await worker.waitForLog({ msg: "began" });
    await redis.stop();
    assert.equal((await worker.stop()).code, 0);
    await worker.waitForLog({ msg: /could not leave Redis in time/ });
    await redis.restart();
    assert.equal((await heldBy(redis, worker)).length, 1);
  });
});

describe("a job that leaves something behind", () => {
  const redis = useRedis();

  it("is named when a promise that it did not await rejects, and the others go on", async () => {
    const gate = await newGate();
    const [bystander, stray] = await Promise.all([enqueue("Gated", gate.path), enqueue("Stray")]);
    const worker = await startMember(redis);
    await worker.waitForLog(({ jid, err }) => jid === stray && err?.message === "nobody awaited this");
    gate.open();
    await worker.waitForLog({ msg: "done", jid: bystander });
  });

  it("leaves the heap flat: one long job beside 200,000 short ones", async () => {
    await enqueue("Endless");
    const worker = await startMember(redis, [], { env: { NODE_OPTIONS: "--expose-gc" } });
    for (const count of [20_000, 200_000]) {
      await enqueueSilent(count);
      await enqueue("Heap");
    }
    const [before, after] = await worker.waitForLogs({ msg: "heap" }, 2, { timeout: 55_000 });
    assert.ok(after.bytes - before.bytes < 2_000_000, `grew by ${after.bytes - before.bytes} bytes`);
    await eventually(async () => assert.equal((await heldBy(redis, worker)).length, 1));
  });
});
