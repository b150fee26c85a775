import assert from "node:assert/strict";
import { once } from "node:events";
import { Client, IterableJob, JobCancelledError } from "ts-sidekiq";
import { DeadSet } from "ts-sidekiq/api";
import { beginRuns, saveCheckpoints } from "#lib/redis/iterable/state.js";
import { Count, Spin } from "../fixtures/iterable/count.js";
import { eventually } from "../support/eventually.js";
import { fixture } from "../support/files.js";
import { useRedis } from "../support/redis.js";
import { runRuby } from "../support/ruby.js";
import { gate, makeDue, serve, waitForEntries } from "../support/server.js";
import { startWorker } from "../support/worker.js";

const FILE = ["-r", fixture("iterable/count.js")];

/** A job over 1 to `last` that writes down what happens to it. */
function recorded(work = async () => {}, options) {
  const events = [];
  class Walk extends IterableJob("Walk", options) {
    async *items([last], cursor = { after: 0 }) {
      try {
        for (let number = cursor.after + 1; number <= last; number++) yield [number, { after: number }];
      } finally {
        events.push("closed");
      }
    }
    async eachIteration(number) {
      events.push(number);
      await work(number, this);
    }
    total = (last) => last;
    onStart = () => void events.push("start");
    onResume = () => void events.push("resume");
    onStop = () => void events.push("stop");
    onCancel = () => void events.push("cancel");
    onComplete = (last) => `walked ${last}`;
  }
  return { Walk, events };
}

describe("an iterable job", () => {
  const redis = useRedis();
  const state = async (jid) => ({ ...(await redis.client.hGetAll(`it-${jid}`)) });
  const forgotten = () =>
    eventually(async () => !(await redis.client.keys("*")).some((key) => /^it-|:iteration:/.test(key)));

  it("goes through its items between its hooks, gives a result, and leaves no state", async () => {
    const { Walk, events } = recorded();
    await serve({ jobs: [Walk] });
    assert.equal(await Walk.dispatch(3).wait(), "walked 3");
    assert.equal(await Walk.dispatch(0).wait(), "walked 0");
    assert.deepEqual(events, ["start", 1, 2, 3, "closed", "stop", "start", "closed", "stop"]);
    await forgotten();
  });

  it("stops between items when its worker goes quiet, and resumes with the next", async () => {
    let server;
    const { Walk, events } = recorded((number) => number === 2 && server.quiet());
    server = await serve({ jobs: [Walk] });
    const run = await Walk.dispatch(4);
    const { rt, ...saved } = await eventually(
      async () => (await redis.client.lLen("queue:default")) && events.includes("stop") && state(run.jid),
    );
    assert.deepEqual(saved, { ex: "1", c: '{"after":2}' });
    assert.match(rt, /^\d+\.\d+$/);
    assert.ok((await redis.client.ttl(`it-${run.jid}`)) > 29 * 86_400);
    assert.deepEqual(await Walk.progress(run.jid), {
      executions: 1,
      runtime: Number(rt),
      cursor: '{"after":2}',
      done: 2,
      total: 4,
    });

    await serve({ jobs: [Walk] });
    await run.wait();
    assert.deepEqual(events, ["start", 1, 2, "closed", "stop", "resume", 3, 4, "closed", "stop"]);
    assert.equal(await redis.client.get("stat:failed"), null);
  });

  it("is retried from the item that failed, and from there again when it is revived", async () => {
    let failures = 2;
    const { Walk, events } = recorded((number) => assert.ok(number !== 2 || failures-- === 0), { retry: 1 });
    await serve({ jobs: [Walk] });
    await Walk.performAsync(3);
    await waitForEntries(redis, "retry", 1);
    await makeDue(redis, "retry");
    await waitForEntries(redis, "dead", 1);
    await new DeadSet().retryAll();
    await forgotten();
    assert.deepEqual(events.filter(Number.isInteger), [1, 2, 2, 2, 3]);
  });

  it("takes no more items after its timeout, and does not count the one that it gave up", async () => {
    const work = (number, { signal }) => number === 2 && once(signal, "abort");
    const { Walk, events } = recorded(work, { timeout: "300ms" });
    await serve({ jobs: [Walk] });
    const jid = await Walk.performAsync(5);
    await waitForEntries(redis, "retry", 1);
    assert.deepEqual(events, ["start", 1, 2, "closed", "stop"]);
    assert.equal((await state(jid)).c, '{"after":1}');
  });

  it("resumes near where it was after a crash, and skips nothing", async () => {
    const flags = [...FILE, "--liveness", "1s"];
    const first = await startWorker(redis, flags);
    const run = await Count.dispatch(200);
    await eventually(async () => Number((await state(run.jid)).c) > 0);
    await first.kill();
    const cursor = Number((await state(run.jid)).c);
    const second = await startWorker(redis, flags);
    await run.wait();
    await second.stop();
    const numbers = ({ logs }) => logs.filter(({ msg }) => msg === "item").map(({ number }) => number);
    assert.deepEqual(
      numbers(second),
      Array.from({ length: 200 - cursor }, (_, index) => cursor + index + 1),
    );
  });

  it("saves its cursor and hears TERM although its items never wait", async () => {
    const worker = await startWorker(redis, FILE);
    const jid = await Spin.performAsync();
    await eventually(async () => (await Spin.progress(jid))?.done > 0);
    assert.equal((await worker.stop()).code, 0);
    assert.ok(!worker.output.includes("out of time"));
    assert.equal(await redis.client.lLen("queue:default"), 1);
  });

  it("ignores the cursor of a run that another has taken over", async () => {
    const { connection } = new Client({ redis: { url: redis.url } });
    const start = { jid: "j", slot: "1:default" };
    await redis.client.hSet("ts-sidekiq:in-flight:worker", start.slot, "{}");
    const [stale, latest] = await beginRuns(connection, "worker", [start, start]);
    await saveCheckpoints(connection, [
      { ...latest, jid: "j", cursor: "9" },
      { ...stale, jid: "j", cursor: "3" },
    ]);
    assert.equal((await state("j")).c, "9");
  });

  it("keeps a long integer cursor exact", async () => {
    const cursors = [];
    class Ids extends IterableJob("Ids") {
      *items(_, cursor) {
        cursors.push(cursor);
        if (cursor !== undefined) return;
        yield ["row", 2n ** 60n + 1n];
        throw new Error("lost the database");
      }
      eachIteration() {}
    }
    await serve({ jobs: [Ids] });
    const run = await Ids.dispatch();
    await waitForEntries(redis, "retry", 1);
    await makeDue(redis, "retry");
    await run.wait();
    assert.deepEqual(cursors, [undefined, 2n ** 60n + 1n]);
  });

  describe("that is cancelled", () => {
    /** Starts a job, has `cancel` called during its second item, and checks how it ends. */
    async function cancelledBy(cancel) {
      const reached = gate();
      const { Walk, events } = recorded(async (number, job) => {
        if (number < 2) return;
        const aborted = once(job.signal, "abort");
        reached.resolve(job);
        await aborted;
        job.signal.throwIfAborted();
      });
      await serve({ jobs: [Walk] });
      const run = await Walk.dispatch(5);
      await cancel({ Walk, run, job: await reached });
      await assert.rejects(run.wait(), JobCancelledError);
      await forgotten();
      assert.deepEqual(events, ["start", 1, 2, "closed", "stop", "cancel"]);
      assert.equal(await redis.client.exists(["retry", "dead", "queue:default"]), 0);
    }

    it("through its class stops", () => cancelledBy(({ Walk, run }) => Walk.cancel(run.jid)));
    it("through its dispatch stops", () => cancelledBy(({ run }) => run.cancel()));
    it("by itself stops", () => cancelledBy(({ job }) => job.cancel()));

    it("from Ruby stops", () => {
      // Sidekiq has had iterable jobs since 7.3. This is the write that its `cancel!` makes.
      const code = `client = Sidekiq::Client.new
        client.respond_to?(:cancel!) ? client.cancel!(input) : Sidekiq.redis { |redis| redis.hsetnx("it-#{input}", "cancelled", Time.now.to_i) }`;
      return cancelledBy(({ run }) => runRuby(redis, code, { input: run.jid }));
    });

    it("before it starts takes no item, and no longer holds its unique lock", async () => {
      const { Walk, events } = recorded(undefined, { unique: { for: "1h" } });
      const jid = await Walk.performAsync(1);
      await Walk.cancel(jid);
      assert.ok((await Walk.progress(jid)).cancelledAt instanceof Date);
      const second = await Walk.dispatch(1);
      await serve({ jobs: [Walk], concurrency: 1 });
      await second.wait();
      assert.deepEqual(events, ["cancel", "start", 1, "closed", "stop"]);
    });
  });

  it("fails clearly on what it cannot iterate, before the item's work", async () => {
    const steps = { bare: 1, none: [1, undefined], date: [1, new Date()], huge: [1, "x".repeat(70_000)] };
    class Bad extends IterableJob("Bad", { retry: 0 }) {
      *items([name]) {
        yield steps[name];
      }
      eachIteration() {
        assert.fail("ran");
      }
    }
    await serve({ jobs: [Bad] });
    await assert.rejects(Bad.dispatch("bare").wait(), /items must yield \[item, cursor\] pairs/);
    await assert.rejects(Bad.dispatch("none").wait(), /Bad cannot save its cursor, which is undefined/);
    await assert.rejects(Bad.dispatch("date").wait(), /Bad cannot save its cursor: the value is a Date/);
    await assert.rejects(Bad.dispatch("huge").wait(), /over 65536 characters/);
  });
});
