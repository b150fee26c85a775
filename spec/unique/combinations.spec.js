import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import {
  activeJob,
  backgroundHandler,
  backgroundService,
  defineJob,
  enqueueOnSuccess,
  entity,
  httpQueue,
  interaction,
  IterableJob,
  Workflow,
} from "ts-sidekiq";
import { ScheduledSet } from "ts-sidekiq/api";
import { configuredClient } from "#lib/client/client.js";
import { Interactions } from "#lib/interactions/reader.js";
import { countWaiting } from "#lib/redis/limits/waiting.js";
import { onCleanup } from "../support/cleanup.js";
import { eventually } from "../support/eventually.js";
import { HOST } from "../support/port.js";
import { useRedis } from "../support/redis.js";
import { entries, gate, makeDue, serve, waitForEntries } from "../support/server.js";

const unique = { for: "10m" };
const byUser = { for: "1h", key: (user) => user };

describe("uniqueness, debouncing and expiry", () => {
  const redis = useRedis();

  describe("under a limit", () => {
    /** A job whose one permit is taken until `finish`. */
    async function blocked(options) {
      const [started, finish, ran] = [gate(), gate(), []];
      const perform = (name) => {
        ran.push(name);
        started.resolve();
        return finish;
      };
      const Sync = defineJob("Sync", perform, { limit: { concurrency: 1 }, ...options });
      await serve({ jobs: [Sync] });
      await Sync.set({ debounce: false }).performAsync("first");
      await started;
      return { Sync, finish, ran };
    }
    const parked = () => eventually(async () => (await countWaiting(configuredClient().connection)).length);

    it("keep a lock until start while the job waits for its permit", async () => {
      const { Sync, finish, ran } = await blocked({ unique: { for: "10m", until: "start" } });
      await Sync.performAsync("second");
      await parked();
      const duplicate = await Sync.dispatch("second");
      finish.resolve("result");
      assert.equal(await duplicate.wait(), "result");
      assert.deepEqual(ran, ["first", "second"]);
    });

    it("drop a job that expires while it waits, and pass its permit on", async () => {
      const { Sync, finish, ran } = await blocked();
      const late = await Sync.set({ expiresIn: "1s" }).dispatch("late");
      const deadline = Date.now() + 1_000;
      const next = await Sync.dispatch("next");
      await eventually(() => Date.now() > deadline);
      finish.resolve();
      await assert.rejects(late.wait(), { name: "JobExpiredError" });
      await next.wait();
      assert.deepEqual(ran, ["first", "next"]);
    });

    it("hold a burst back until the job before it has ended", async () => {
      const { Sync, finish, ran } = await blocked({ debounce: { for: "1ms", key: () => "all" } });
      const runs = await Sync.dispatchBulk([["a"], ["b"]]);
      await parked();
      finish.resolve();
      await runs[0].wait();
      assert.deepEqual(ran, ["first", "b"]);
    });
  });

  describe("in workflows", () => {
    function flowOf(perform, options) {
      return class extends Workflow("Flow", options) {
        perform = (...args) => perform(this, ...args);
      };
    }
    const wakeFlows = async (count) => {
      await waitForEntries(redis, "schedule", count, (job) => job.class === "Flow");
      await makeDue(redis, "schedule");
    };

    it("give one child's result to every parent that was stopped as its duplicate", async () => {
      let runs = 0;
      const Child = defineJob("Child", () => ++runs, { unique, queue: "children" });
      const Flow = flowOf(() => Promise.all([Child.dispatch().wait(), Child.dispatch().wait()]));
      await Child.performAsync();
      const results = Flow.dispatchBulk([[], []]).wait();
      await serve({ jobs: [Flow] });
      await waitForEntries(redis, "schedule", 2);
      await serve({ jobs: [Child], queues: ["children"] });
      assert.deepEqual(await results, [
        [1, 1],
        [1, 1],
      ]);
    });

    it("merge debounced children, and push none again in a replay", async () => {
      const ran = [];
      const Child = defineJob("Child", (_, version) => ran.push(version) && version, { debounce: byUser });
      const Flow = flowOf(() => Promise.all([1, 2].map((version) => Child.dispatch("ann", version).wait())));
      await serve({ jobs: [Flow, Child] });
      const run = await Flow.dispatch();
      await wakeFlows(1);
      assert.deepEqual(await run.wait(), [2, 2]);
      assert.deepEqual([ran, await entries(redis, "schedule")], [[2], []]);
    });

    it("tell a parent of a child that expired", async () => {
      const Child = defineJob("Child", () => {}, { expiresIn: "1ms", queue: "children" });
      const Flow = flowOf(() =>
        Child.dispatch()
          .wait()
          .catch(({ name }) => name),
      );
      await serve({ jobs: [Flow] });
      const run = await Flow.dispatch();
      await waitForEntries(redis, "schedule", 1);
      await serve({ jobs: [Child], queues: ["children"] });
      assert.equal(await run.wait(), "JobExpiredError");
    });

    it("keep a sleeping workflow's lock, and do not expire it", async () => {
      const Flow = flowOf((flow) => flow.sleep("3s").then(() => "woke"), { unique, expiresIn: "2s" });
      await serve({ jobs: [Flow] });
      const jid = await Flow.performAsync();
      await waitForEntries(redis, "schedule", 1);
      const duplicate = await Flow.dispatch();
      assert.deepEqual([duplicate.jid, await duplicate.wait()], [jid, "woke"]);
      for (const kind of ["unique", "started"]) assert.deepEqual(await redis.client.keys(`ts-sidekiq:${kind}:*`), []);
    });
  });

  it("let an iterable job that has started go on past its deadline", async () => {
    const paused = gate();
    class Walk extends IterableJob("Walk", { expiresIn: "2s", unique }) {
      *items(_, cursor = 0) {
        for (let number = cursor + 1; number <= 2; number++) yield [number, number];
      }
      eachIteration() {
        paused.resolve(server.stop());
      }
    }
    const server = await serve({ jobs: [Walk] });
    const run = await Walk.dispatch();
    const deadline = Date.now() + 2_000;
    await paused;
    assert.equal(await Walk.performAsync(), null);
    await eventually(() => Date.now() > deadline);
    await serve({ jobs: [Walk] });
    await run.wait();
  });

  it("keep the lock and the record of a job that is put off by hand", async () => {
    const One = defineJob("One", () => {}, { unique: { for: "1m" } });
    const run = await One.dispatchIn("1h");
    const dueAt = new Date(Date.now() + 90 * 86_400_000);
    await new ScheduledSet().rescheduleAll(dueAt);

    assert.deepEqual((await run.status()).dueAt, dueAt);
    const keys = await redis.client.keys("ts-sidekiq:*");
    assert.equal(keys.length, 2);
    for (const key of keys) assert.ok((await redis.client.pExpireTime(key)) > dueAt.getTime(), key);
  });

  it("take no lock in a transaction that fails, and share a result after one that succeeds", async () => {
    const One = defineJob("One", () => "ran", { unique });
    await assert.rejects(enqueueOnSuccess(() => One.performAsync().then(() => assert.fail("rolled back"))));
    assert.ok(await One.performAsync());
    const { duplicate } = await enqueueOnSuccess(async () => ({ duplicate: await One.dispatch() }));
    await serve({ jobs: [One] });
    assert.equal(await duplicate.wait(), "ran");
  });

  it("make a burst one task, of the interaction that began it", async () => {
    const Notify = defineJob("Notify", () => {}, { debounce: byUser });
    for (const name of ["first", "second"]) await interaction(name, {}, () => Notify.performAsync("ann", name));
    await makeDue(redis, "schedule");
    await serve({ jobs: [Notify] });
    await eventually(async () => {
      const { items } = await new Interactions().list();
      const counts = Object.fromEntries(items.map(({ name, tasks }) => [name, [tasks.total, tasks.done]]));
      assert.deepEqual(counts, { first: [1, 1], second: [0, 0] });
    });
  });

  it("know an Active Job by its own arguments", async () => {
    const Welcome = activeJob("WelcomeJob", { debounce: byUser });
    await Welcome.performBulk([
      [7, "a"],
      [7, "b"],
    ]);
    assert.deepEqual(
      (await entries(redis, "schedule")).map(({ job }) => job.args[0].arguments),
      [[7, "b"]],
    );
    const Once = activeJob("WelcomeJob", { unique: { for: "1m", until: "expired" } });
    assert.deepEqual((await Once.performBulk([[7], [7]])).map(Boolean), [true, false]);
  });

  it("share the result of a call over HTTP, which does not fail for one that cannot be sent", async () => {
    class Shop {
      price = (kind) => (kind === "plain" ? 7 : () => {});
    }
    const secret = `whsec_${Buffer.alloc(32, 1).toString("base64")}`;
    const receiver = createServer().listen(0, HOST);
    onCleanup(() => receiver.close().closeAllConnections());
    await once(receiver, "listening");
    const via = httpQueue("default", { baseUrl: `http://${HOST}:${receiver.address().port}`, secret });
    const entities = () => ({ Shop: entity(Shop, { methods: ["price"], id: () => 1, find: () => new Shop() }) });
    const background = backgroundService(entities, { via });
    receiver.on("request", backgroundHandler(background, { secret }));

    const runs = [];
    for (const kind of ["plain", "function"]) {
      await background(new Shop(), { unique }).price(kind);
      runs.push(await background.dispatch(new Shop(), { unique }).price(kind));
    }
    await serve({ jobs: [background, via] });
    assert.equal(await runs[0].wait(), 7);
    await assert.rejects(runs[1].wait(), { name: "ResultError" });
    assert.equal(await redis.client.exists(["dead", "retry"]), 0);
  });
});
