import assert from "node:assert/strict";
import { close, configureInteractions, currentInteraction, defineJob, interaction, withLogContext } from "ts-sidekiq";
import { Interactions } from "#lib/interactions/reader.js";
import { eventually } from "../support/eventually.js";
import { useRedis } from "../support/redis.js";
import { captureLogs, gate } from "../support/server.js";
import { names, record, setForTest, tasksOf } from "./support.js";

const Noop = defineJob("Noop", () => {});
const rows = (count) => Array.from({ length: count }, (_, index) => [index]);

describe("an interaction's record", () => {
  const redis = useRedis();
  const find = (id) => new Interactions().find(id);

  it("says who did what, when, for how long and with what outcome", async () => {
    const before = new Date();
    const current = await interaction("calculate", { user: 7, month: "May" }, async () => {
      assert.equal((await find(currentInteraction().id)).state, "running");
      return currentInteraction();
    });
    const { durationMs, tasks, ...found } = await find(current.id);
    assert.deepEqual(found, { ...current, state: "done", error: undefined });
    assert.deepEqual([found.name, found.user, found.details], ["calculate", "7", { month: "May" }]);
    assert(found.startedAt >= before && found.startedAt <= new Date() && durationMs > 0);
    assert.equal(tasks.total, 0);
    assert.equal(currentInteraction(), undefined);
  });

  it("keeps a failure, and passes it on", async () => {
    const error = new RangeError("no such month");
    await assert.rejects(
      interaction("calculate", () => Promise.reject(error)),
      error,
    );
    const [found] = (await new Interactions().list({ state: "failed" })).items;
    assert.deepEqual(found.error, { name: "RangeError", message: "no such month" });
  });

  it("takes the request id in force, and stays apart from others with the same one", async () => {
    const run = (user) =>
      withLogContext({ request_id: "r 1:*\n" }, () => record("edit", () => Noop.performAsync(), { user }));
    const keys = [await run("ann"), await run("bob")];
    const { items } = await new Interactions().list({ id: "r 1:*\n" });
    assert.deepEqual(
      items.map(({ user, tasks }) => [user, tasks.total]),
      [
        ["bob", 1],
        ["ann", 1],
      ],
    );
    assert.equal((await find("r 1:*\n")).key, keys[1]);
    assert.deepEqual(await redis.client.keys("*r 1*"), []);
  });

  it("is listed newest first, by any filter, a page at a time", async () => {
    for (let index = 0; index < 2_500; index++) await record(`n${index % 1_200}`, undefined, { user: `u${index % 2}` });
    const all = new Interactions();
    assert.deepEqual(await names({ limit: 2 }), ["n99", "n98"]);
    const first = await all.list({ name: "n7", user: "u1", limit: 2 });
    const second = await all.list({ name: "n7", user: "u1", limit: 2, cursor: first.next });
    assert.deepEqual([first.items.length, second.items.length, second.next], [2, 1, undefined]);
    assert.equal((await all.list({ name: "n7", limit: 3 })).next, undefined);
    assert.deepEqual(await names({ name: "n7", user: "u0" }), []);
    assert.deepEqual(await names({ since: new Date(Date.now() + 1_000) }), []);
    assert.equal(
      (await all.durations()).reduce((sum, { count }) => sum + count, 0),
      2_500,
    );
    await assert.rejects(all.list({ usr: "ann" }), /"usr" is not an option. Did you mean "user"/);
    await assert.rejects(all.tasks("r-1"), /takes an interaction's key/);
  });

  it("gives durations for each name", async () => {
    const ended = (name, durationMs, state = "done") => ({ name, durationMs, state });
    const items = [...rows(100).map(([index]) => ended("a", index + 1)), ended("b", 9_000, "failed"), ended("c")];
    setForTest({ store: { list: () => ({ items }), save() {}, saveTasks() {}, tasks() {} } });
    const [b, a, ...others] = await new Interactions().durations();
    assert.deepEqual(a, {
      name: "a",
      count: 100,
      failed: 0,
      meanMs: 50.5,
      p50Ms: 50,
      p95Ms: 95,
      p99Ms: 99,
      maxMs: 100,
      totalMs: 5_050,
    });
    assert.deepEqual([b.name, b.failed, b.p50Ms, others], ["b", 1, 9_000, []]);
  });

  it("cuts what is too long, and leaves out what is not JSON", async () => {
    const cycle = {};
    cycle.self = cycle;
    const details = { user: "u".repeat(9_000), long: "x".repeat(9_000), cycle, id: 2n ** 64n, fine: [1] };
    const found = await find(await record(`${"n".repeat(198)}😀😀`, undefined, details));
    assert.deepEqual([found.name.length, found.user.length, found.name.isWellFormed()], [200, 200, true]);
    assert.deepEqual(found.details, { id: "18446744073709551616", fine: [1], omitted: "long, cycle" });
  });

  it("is made by the record option, which can also decline", async () => {
    setForTest({
      record: ({ name, user }) => (name === "ping" ? null : { user: user.replace(/@.*/, ""), details: { v: 2 } }),
    });
    await interaction("ping", async () => {
      assert.equal(currentInteraction().name, "ping");
      await Noop.performAsync();
    });
    assert.equal(JSON.parse(await redis.client.rPop("queue:default")).interaction, undefined);
    const found = await find(
      await record("pay", () => Noop.performAsync(), { user: "ann@shop.example", card: "4242" }),
    );
    assert.deepEqual([await names(), found.user, found.details], [["pay"], "ann", { v: 2 }]);
    assert.doesNotMatch(await redis.client.rPop("queue:default"), /shop\.example/);
  });

  it("is left out when the record option fails, since that may have been there to hide something", async () => {
    captureLogs("silent");
    for (const failing of [() => assert.fail(), async () => ({ user: "hidden" })]) {
      setForTest({ record: failing });
      await record("pay", undefined, { user: "ann" });
    }
    assert.deepEqual(await names(), []);
  });

  it("refuses bad arguments and options", async () => {
    await assert.rejects(interaction("a", { user: "ann" }), /takes a name, its details and a function/);
    await assert.rejects(
      interaction("a", { user: { id: 1 } }, () => {}),
      /"user" must be a string or a number/,
    );
    assert.throws(() => configureInteractions({ keep: "a week" }), /"keep" must be a duration/);
    assert.throws(() => configureInteractions({ store: {} }), /must have the methods save, saveTasks, list, tasks/);
  });

  describe("in a Redis that is shared", () => {
    it("expires with all its keys", async () => {
      setForTest({ keep: "1h" });
      await record("bare");
      await record("busy", () => Noop.performAsync());
      const keys = await redis.client.keys("ts-sidekiq:*");
      assert.equal(keys.length, 8);
      for (const key of keys) {
        const left = await redis.client.ttl(key);
        assert(left > 3_500 && left <= 3_600, `${key} has ${left} s left`);
      }
    });

    it("is pushed out past the cap, and one with tasks outlasts a flood of those without", async () => {
      setForTest({ maxInteractions: 4 });
      await record("busy", () => Noop.performAsync());
      for (const [index] of rows(50)) await record(`bare ${index}`);
      assert.deepEqual(await names(), ["bare 49", "bare 48", "bare 47", "busy"]);
      for (const [index] of rows(50)) await record(`busy ${index}`, () => Noop.performAsync());
      assert.deepEqual(await names(), ["busy 49", "busy 48", "busy 47", "busy 46"]);
      assert.equal((await redis.client.keys("ts-sidekiq:interaction:*")).length, 4 * 3);
      assert.equal(await redis.client.hGet("ts-sidekiq:interactions:sizes", "total"), "4");
    });

    it("keeps to the cap on tasks, and still pushes every job", async () => {
      setForTest({ maxTasks: 100 });
      for (const name of ["a", "b", "c"]) await record(name, () => Noop.performBulk(rows(40)));
      assert.deepEqual(await names(), ["c", "b"]);
      const key = await record("huge", () => Noop.performBulk(rows(130)));
      const { tasks } = await find(key);
      assert.deepEqual([await names(), tasks.total, tasks.omitted], [["huge"], 100, 30]);
      assert.equal(await redis.client.lLen("queue:default"), 250);
    });

    it("comes back for its first job, if it was pushed out while it ran", async () => {
      setForTest({ maxInteractions: 2 });
      const flooded = gate();
      const slow = record("slow", async () => {
        await flooded;
        await Noop.performAsync();
      });
      for (const [index] of rows(5)) await record(`quick ${index}`);
      flooded.resolve();
      assert.equal((await tasksOf(await slow)).length, 1);
    });

    it("fails nothing when Redis refuses it or is down, and warns once", async () => {
      const logs = captureLogs();
      await redis.client.set("ts-sidekiq:interactions", "not a sorted set");
      await record("a", () => Noop.performAsync());
      assert.equal(await redis.client.lLen("queue:default"), 1);
      await close();
      await redis.stop();
      logs.length = 0;
      for (const [index] of rows(5)) assert.equal(await interaction("b", () => index), index);
      await close();
      await eventually(() => logs.length > 0);
      assert.deepEqual(
        logs.map(({ msg }) => msg),
        ["an interaction was not fully recorded"],
      );
    });
  });
});
