import assert from "node:assert/strict";
import { pino } from "pino";
import { chain, defineJob, FatalJobError, push } from "ts-sidekiq";
import { ScheduledSet, Workflows } from "ts-sidekiq/api";
import { eventually } from "../support/eventually.js";
import { useRedis } from "../support/redis.js";
import { gate, makeDue, waitForEntries, work } from "../support/server.js";
import { workflow } from "./support.js";

describe("a workflow in awkward places", () => {
  const redis = useRedis({ configure: { logger: pino({ enabled: false }) } });
  const Echo = defineJob("Echo", (value) => value);
  const Remote = defineJob("Remote", (value) => value, { queue: "remote" });
  const parked = async () => (await waitForEntries(redis, "schedule", 1, (job) => job.resumes))[0];

  it("resumes a child workflow from where that failed", async () => {
    const ran = [];
    const One = defineJob("One", () => ran.push("one"));
    const Two = defineJob("Two", () => (ran.push("two") === 2 ? assert.fail("not yet") : "mended"), { retry: 0 });
    const Outer = chain("Outer", [chain("Inner", [One, Two])]);
    await work([Outer, chain("Inner", [One, Two]), One, Two]);
    const run = await Outer.dispatch();
    await assert.rejects(run.wait(), /not yet/);
    assert.equal(await new Workflows().resume(run.jid), true);
    assert.deepEqual([await run.wait(), ran], ["mended", ["one", "two", "two"]]);
  });

  it("is not taken for a debounced burst while it waits", async () => {
    const Flow = workflow((flow, value) => Remote.dispatch(value).wait(), { debounce: { for: "10ms", key: () => 1 } });
    await work([Flow]);
    const first = await Flow.dispatch("first");
    await eventually(() => redis.client.lLen("queue:remote"));
    await eventually(() => redis.client.zCard("schedule"));
    const second = await Flow.dispatch("second");
    await work([Remote], { queues: ["remote"] });
    assert.deepEqual([await first.wait(), await second.wait()], ["first", "second"]);
  });

  it("spends its timeout on work, and not on waiting", async () => {
    const Flow = workflow(
      (flow, hangs) => flow.sleep("450ms").then(() => (hangs ? flow.step("hang", () => gate()) : "rested")),
      { timeout: "400ms", retry: 0 },
    );
    await work([Flow], { timeout: "10ms" });
    await Promise.all([
      Flow.dispatch(false)
        .wait()
        .then((value) => assert.equal(value, "rested")),
      assert.rejects(Flow.dispatch(true).wait(), { name: "JobTimeoutError" }),
    ]);
  });

  it("frees its slot when Redis is full, and pushes each child once afterwards", async () => {
    const Flow = workflow(async (flow) => {
      await flow.step("fill", () => redis.client.configSet("maxmemory", "1"));
      return Echo.dispatch("room")
        .wait()
        .catch(() => "caught");
    });
    await work([Flow, Echo], { concurrency: 1 });
    const run = await Flow.dispatch();
    const [{ job }] = await waitForEntries(redis, "retry", 1);
    assert.match(job.error_message, /maxmemory/);
    await redis.client.configSet("maxmemory", "0");
    await makeDue(redis, "retry");
    assert.deepEqual([await run.wait(), await redis.client.get("stat:failed")], ["room", "1"]);
  });

  it("does not retry while a step runs beside the one that failed", async () => {
    const [failed, uploaded] = [gate(), gate()];
    let [uploads, checks] = [0, 0];
    const Flow = workflow((flow) =>
      Promise.all([
        flow.step("upload", () => (uploads++, uploaded)),
        flow.step("check", () => ++checks > 1 || assert.fail()).finally(failed.resolve),
      ]),
    );
    await work([Flow, Echo]);
    const run = await Flow.dispatch();
    await failed;
    await Echo.dispatch().wait();
    assert.equal((await run.status()).state, "running");
    uploaded.resolve("uploaded");
    await waitForEntries(redis, "retry", 1);
    await makeDue(redis, "retry");
    assert.deepEqual([await run.wait(), uploads], [["uploaded", true], 1]);
  });

  it("dies at once of a step's own kind of fatal error", async () => {
    class Declined extends FatalJobError {
      name = "Declined";
    }
    const Flow = workflow((flow) => flow.step("charge", () => Promise.reject(new Declined("no funds"))));
    await work([Flow]);
    await assert.rejects(Flow.dispatch().wait("10s"), { name: "Declined" });
  });

  describe("that is busy beside the loser of a race, in a worker that goes away,", () => {
    const racing = (busy) =>
      workflow(async (flow) => busy(await Promise.race([Echo.dispatch("won").wait(), flow.sleep("7d")])));

    it("is handed on at a stop", async () => {
      const busy = gate();
      const Flow = racing(() => (busy.resolve(), gate()));
      const first = await work([Flow, Echo]);
      const run = await Flow.dispatch();
      await busy;
      await first.stop();
      await work([racing((value) => value)]);
      assert.equal(await run.wait("10s"), "won");
    });

    it("is looked at once more within minutes", async () => {
      const Flow = racing(() => gate());
      await work([Flow, Echo]);
      await Flow.dispatch();
      await eventually(async () => (await parked()).score < Date.now() / 1000 + 600);
      await makeDue(redis, "schedule");
      await eventually(async () => (await parked()).score > Date.now() / 1000 + 6 * 86_400);
    });
  });

  it("replays a race with a large bulk as it first went", async () => {
    const winners = [];
    const rows = Array.from({ length: 3_001 }, (_, number) => [number]);
    const Flow = workflow(async (flow) => {
      const slow = Remote.dispatch("slow").wait();
      winners.push(await Promise.race([slow, Echo.performBulk(rows).then(() => "bulk")]));
      await slow;
      if (winners.length === 1) throw new Error("once more");
      return flow.step("end", () => winners);
    });
    await work([Flow], { queues: ["flows"] });
    const run = await Flow.set({ queue: "flows" }).dispatch();
    await eventually(() => winners.length);
    await work([Remote], { queues: ["remote"] });
    await eventually(async () => (await makeDue(redis, "retry"), (await run.status()).state === "done"));
    assert.deepEqual(new Set(await run.wait()), new Set(["bulk"]));
  });

  it("ends when it is deleted while it waits, however it was pushed", async () => {
    const Flow = workflow((flow) => flow.sleep("7d"));
    await work([Flow]);
    const jid = await push({ class: "Flow", args: [] });
    await parked();
    await (await new ScheduledSet().findJob(jid)).delete();
    await assert.rejects(Flow.attach(jid).wait("10s"), { name: "JobDeletedError" });
    assert.ok((await redis.client.ttl(`ts-sidekiq:journal:${jid}`)) <= 86_400);
  });

  it("can be resumed for as long as it is dead, when a worker that lacks it sent it there", async () => {
    const Flow = workflow(async (flow) => [await flow.step("once", Math.random), await flow.sleep("7d")], { retry: 0 });
    const first = await work([Flow]);
    const run = await Flow.dispatch();
    await parked();
    await first.stop();
    // Otherwise the class is expected back for a minute.
    await redis.client.del("ts-sidekiq:sharers");
    await makeDue(redis, "schedule");
    await work([Echo]);
    await assert.rejects(run.wait(), { name: "UnknownJobError" });
    assert.ok((await new Workflows().get(run.jid)).endedAt);
    assert.ok((await redis.client.ttl(`ts-sidekiq:run:${run.jid}`)) > 179 * 86_400);
  });
});
