import assert from "node:assert/strict";
import fc from "fast-check";
import * as sidekiq from "ts-sidekiq";
import { RetrySet, ScheduledSet } from "ts-sidekiq/api";
import * as testing from "ts-sidekiq/testing";
import { configuredClient } from "#lib/client/client.js";
import { Interactions } from "#lib/interactions/reader.js";
import { updateTasks, writeNow } from "#lib/redis/interactions/tasks.js";
import { onCleanup } from "../support/cleanup.js";
import { eventually } from "../support/eventually.js";
import { startRedis, useRedis } from "../support/redis.js";
import { captureLogs, gate, makeDue, pushRaw, serve } from "../support/server.js";
import { names, reaches, record, setForTest, tasksOf } from "./support.js";

const { currentInteraction, defineJob } = sidekiq;
const rows = (count) => Array.from({ length: count }, (_, index) => [index]);
const Noop = defineJob("Noop", () => {});
const Branch = defineJob("Branch", async (depth, width) => {
  if (depth > 0) await Branch.performBulk(rows(width).map(() => [depth - 1, width]));
});

describe("an interaction's tasks", () => {
  const redis = useRedis();

  it("are its jobs of every style, without their args", async () => {
    class Report extends sidekiq.PerformLater("Report", { doWork: true }) {}
    class Customer {
      touch() {}
    }
    const background = sidekiq.backgroundService(() => ({
      Customer: sidekiq.entity(Customer, { methods: ["touch"], id: () => 1, find: () => new Customer() }),
    }));
    const key = await record("all", async () => {
      await Noop.performAsync("s3cret");
      await Noop.performIn("1h");
      await Noop.dispatch();
      await Report.doWorkLater();
      await background(new Customer()).touch();
      await sidekiq.push({ class: "Wrapper", wrapped: "WelcomeJob", args: [], queue: "mail" });
    });
    const tasks = await tasksOf(key);
    assert.deepEqual(
      tasks.map(({ name, state, queue }) => `${name} ${state} ${queue}`),
      [
        "Noop queued default",
        "Noop scheduled default",
        "Noop queued default",
        "Report#do_work queued default",
        "Customer#touch queued default",
        "WelcomeJob queued mail",
      ],
    );
    assert(tasks[1].dueAt > new Date(Date.now() + 3_500_000));
    assert.doesNotMatch(JSON.stringify(await redis.client.hVals(`ts-sidekiq:interaction:${key}:tasks`)), /s3cret/);
    assert.equal((await new Interactions().find(tasks[3].jid)).key, key);
  });

  it("follow a job that is rescheduled by hand", async () => {
    const Odd = defineJob('Odd","q",1,null,2\\', () => Promise.reject(new Error("no")));
    await serve({ jobs: [Odd] });
    const key = await record("reschedule", async () => {
      await Odd.performIn("1h");
      await Odd.performAsync();
    });
    await eventually(async () => (await new RetrySet().size()) === 1);
    const at = new Date(Date.now() + 86_400_000);
    for (const set of [new ScheduledSet(), new RetrySet()]) assert.equal(await set.rescheduleAll(at), 1);
    const [scheduled, retrying] = await tasksOf(key);
    assert.deepEqual([scheduled.name, scheduled.dueAt, retrying.retryAt], [retrying.name, at, at]);
  });

  it("come as a tree, at any depth", async () => {
    await serve({ jobs: [Branch] });
    const key = await record("tree", () =>
      Branch.performBulk([
        [2, 2],
        [1, 2],
      ]),
    );
    await reaches(key, { done: 10, total: 10 });
    const tasks = await tasksOf(key);
    assert.deepEqual(
      tasks.map(({ depth }) => depth),
      [0, 1, 2, 2, 1, 2, 2, 0, 1, 1],
    );
    assert.deepEqual(
      [tasks[0].parentJid, tasks[4].parentJid, tasks[6].parentJid],
      [undefined, tasks[0].jid, tasks[4].jid],
    );
    assert.deepEqual(await tasksOf(key, { under: tasks[1].jid }), tasks.slice(1, 4));

    const chain = await record("chain", () => Branch.performAsync(30, 1));
    await reaches(chain, { done: 31 });
    const links = await tasksOf(chain);
    assert.deepEqual(
      links.slice(1).map(({ parentJid }) => parentJid),
      links.slice(0, -1).map(({ jid }) => jid),
    );
    assert.equal(links.at(-1).depth, 20);
  });

  it("page in the same order from any place, while the tree grows in any order", async () => {
    const forest = fc.array(fc.tuple(fc.nat(), fc.integer({ min: 1, max: 120 })), {
      minLength: 1,
      maxLength: 150,
      size: "max",
    });
    const pages = fc.asyncProperty(forest, fc.integer({ min: 7, max: 400 }), fc.nat(), async (pushes, limit, pick) => {
      const nodes = [{ children: [] }];
      const key = await record("random", async () => {
        for (const [choice, count] of pushes) {
          const parent = nodes[choice % nodes.length];
          const added = rows(count % 3 ? 1 : count).map(([index]) => ({
            jid: `é ${nodes.length + index}`,
            children: [],
          }));
          parent.children.push(...added);
          nodes.push(...added);
          await Promise.all(
            added.map(({ jid }) => sidekiq.push({ class: "Noop", args: [], jid, parent_jid: parent.jid })),
          );
        }
      });
      const inOrder = ({ jid, children }) => [jid, ...children.flatMap(inOrder)];
      for (const top of [nodes[0], nodes[1], nodes[pick % nodes.length]]) {
        const jids = [];
        for (let page = {}; !page.items || page.next; jids.push(...page.items.map(({ jid }) => jid)))
          page = await new Interactions().tasks(key, { under: top.jid, limit, cursor: page.next });
        assert.deepEqual(jids, inOrder(top).filter(Boolean));
      }
    });
    await fc.assert(pages, { seed: 6, numRuns: 12 });
  });

  it("follow a job through running, a retry and success", async () => {
    const release = gate();
    const seen = [];
    const Flaky = defineJob("Flaky", async () => {
      seen.push(currentInteraction());
      if (seen.length > 1) return;
      await release;
      throw new RangeError("not yet");
    });
    await serve({ jobs: [Flaky] });
    const key = await record("flaky", () => Flaky.performAsync(), { user: "ann" });
    await reaches(key, { running: 1, queued: 0 });
    release.resolve();
    const found = await reaches(key, { retrying: 1, running: 0 });
    const [first] = await tasksOf(key, { state: "retrying" });
    assert.deepEqual([first.attempts, first.error], [1, { name: "RangeError", message: "not yet" }]);
    assert(first.retryAt > first.finishedAt && first.finishedAt >= first.startedAt);
    assert.deepEqual(await names({ taskState: "retrying" }), ["flaky"]);

    await makeDue(redis, "retry");
    await reaches(key, { done: 1, total: 1 });
    const [last] = await tasksOf(key);
    assert.deepEqual(
      [last.attempts, last.startedAt, last.error, last.retryAt],
      [2, first.startedAt, first.error, undefined],
    );
    assert.deepEqual(await tasksOf(key, { state: "retrying" }), []);
    assert.deepEqual(seen[1], {
      id: found.id,
      key,
      name: "flaky",
      user: "ann",
      startedAt: found.startedAt,
      details: {},
    });
  });

  it("show death, discarding, cancellation, a limit and a shutdown", async () => {
    const Fail = defineJob("Fail", () => Promise.reject(new Error("no")), { retry: 0 });
    const Slow = defineJob("Slow", () => new Promise(() => {}), { limit: { concurrency: 1 } });
    const key = await record("mixed", async () => {
      await Fail.performAsync();
      await Fail.set({ retry: false }).performAsync();
      await (await Noop.dispatch()).cancel();
      await Slow.performBulk(rows(2));
    });
    const server = await serve({ jobs: [Fail, Slow, Noop], timeout: "50ms" });
    await reaches(key, { dead: 1, discarded: 1, dropped: 1, running: 1, waiting: 1 });
    await server.stop();
    await reaches(key, { running: 0, total: 5 });
  });

  it("include a workflow's children, once", async () => {
    const release = gate();
    const Slow = defineJob("Slow", () => release);
    class Flow extends sidekiq.Workflow("Flow") {
      async perform() {
        await Noop.dispatch().wait();
        await Slow.dispatch().wait();
      }
    }
    await serve({ jobs: [Flow, Noop, Slow] });
    const key = await record("flow", () => Flow.performAsync());
    await reaches(key, { waiting: 1, done: 1 });
    release.resolve();
    await reaches(key, { done: 3, total: 3 });
    const [flow, ...children] = await tasksOf(key);
    assert(children.every(({ depth, startedAt }) => depth === 1 && startedAt >= flow.startedAt));
  });

  it("ignore word of a run that comes after its outcome", async () => {
    const key = await record("late", () => sidekiq.push({ class: "Noop", args: [], jid: "j" }));
    const write = (...args) => writeNow(configuredClient().connection, [updateTasks(key, ...args)]);
    await write("done", "[1000,1,5]", "j");
    await write("done", "[1000,1,5]", "j");
    await write("running", "[1001,1]", "j");
    assert.deepEqual(
      (await tasksOf(key)).map(({ state }) => state),
      ["done"],
    );
    await reaches(key, { done: 1, total: 1 });
  });

  it("are recorded only for jobs that were pushed, and once for a jid", async () => {
    await redis.client.set("queue:broken", "not a list");
    const key = await record("some", async () => {
      await assert.rejects(Noop.set({ queue: "broken" }).performAsync(), { name: "PushError" });
      await assert.rejects(sidekiq.enqueueOnSuccess(() => Noop.performAsync().then(() => assert.fail())));
      const twice = () => sidekiq.push({ class: "Noop", args: [], jid: "same" });
      await Promise.all([twice(), twice()]);
      await twice();
    });
    assert.deepEqual(
      (await tasksOf(key)).map(({ jid }) => jid),
      ["same"],
    );
    await reaches(key, { total: 1 });
  });

  it("are listed under each interaction around them", async () => {
    let inner;
    const Nest = defineJob("Nest", async () => (inner = await record("inner", () => Noop.performAsync())));
    await serve({ jobs: [Nest, Noop] });
    const outer = await record("outer", () => Nest.performAsync());
    const { id } = await reaches(outer, { done: 2 });
    assert.deepEqual(
      (await tasksOf(outer)).map(({ name, depth }) => [name, depth]),
      [
        ["Nest", 0],
        ["Noop", 1],
      ],
    );
    assert.deepEqual(
      (await tasksOf(inner)).map(({ name, depth }) => [name, depth]),
      [["Noop", 0]],
    );
    assert.deepEqual(await names({ id }), ["inner", "outer"]);

    const nest = (depth) => record(`level ${depth}`, () => (depth < 9 ? nest(depth + 1) : Noop.performAsync()));
    await reaches(await nest(0), { done: 1 });
  });

  it("are kept in the Redis that each job went to", async () => {
    const other = await startRedis();
    const client = new sidekiq.Client({ redis: { url: other.url } });
    const key = await record("two", () => Noop.set({ client }).performAsync());
    const there = await new Interactions(client).find(key);
    assert.deepEqual([there.state, there.tasks.total], ["done", 1]);
  });

  it("hold what taskDetails chooses", async () => {
    setForTest({ taskDetails: ({ args }) => ({ account: args[0] }) });
    const tasks = await tasksOf(await record("detailed", () => Noop.performBulk(rows(2))));
    assert.deepEqual(
      tasks.map(({ details }) => details),
      [{ account: 0 }, { account: 1 }],
    );
  });

  it("cost a job outside any interaction nothing, and leave someone else's field alone", async () => {
    await serve({ jobs: [Noop] });
    await record("foreign", () => sidekiq.push({ class: "Noop", args: [], queue: "idle", interaction: "theirs" }));
    assert.equal(JSON.parse(await redis.client.rPop("queue:idle")).interaction, "theirs");
    await redis.client.del(await redis.client.keys("ts-sidekiq:interaction*"));
    await Noop.performAsync();
    for (const interaction of [7, { key: "../x", name: "n" }, { key: "a".repeat(24), name: "gone" }])
      await pushRaw(redis, { class: "Noop", interaction });
    await eventually(async () => (await redis.client.get("stat:processed")) === "4");
    assert.deepEqual(await redis.client.keys("ts-sidekiq:interaction*"), []);
  });

  it("are written and paged with few commands, at 100,000", async () => {
    const calls = async (action) => {
      await redis.client.configResetStat();
      await action();
      const stats = await redis.client.info("commandstats");
      return [...stats.matchAll(/calls=(\d+)/g)].reduce((sum, [, count]) => sum + Number(count), 0);
    };
    const Last = defineJob("Last", () => Promise.reject(new Error("no")), { retry: 0, queue: "last" });
    let key;
    const push = () => Noop.performBulk(rows(99_999)).then(() => Last.performAsync());
    assert((await calls(async () => (key = await record("large", push)))) < 5_000);
    const server = await serve({ jobs: [Last], queues: ["last"] });
    await reaches(key, { dead: 1, total: 100_000 });
    await server.stop();

    const all = new Interactions();
    const { next } = await all.tasks(key, { limit: 1_000 });
    assert((await calls(async () => assert.equal((await all.tasks(key, { cursor: next })).items.length, 50))) < 10);
    assert(
      (await calls(async () => assert.equal((await all.tasks(key, { state: "dead" })).items[0].name, "Last"))) < 10,
    );
  });

  it("go to the user's own store, and nothing to Redis", async () => {
    const [saved, reports] = [[], []];
    setForTest({
      store: { save: (one) => saved.push(one), saveTasks: (some) => reports.push(...some), list() {}, tasks() {} },
    });
    const key = await record("own", () => Branch.performAsync(1, 1));
    await serve({ jobs: [Branch] });
    await eventually(() => reports.filter(({ state }) => state === "done").length === 2);
    assert.deepEqual([saved[0].state, saved.at(-1).state, saved[0].key], ["running", "done", key]);
    const child = reports.filter(({ parentJid }) => parentJid === reports[0].jid);
    assert.deepEqual(
      child.map(({ state }) => state).filter((state) => state !== "running"),
      ["queued", "done"],
    );
    assert(reports.every(({ interaction, name }) => interaction === key && name === "Branch"));
    assert.deepEqual(await redis.client.keys("ts-sidekiq:interaction*"), []);
  });

  it("still run when the user's store fails", async () => {
    const logs = captureLogs();
    const fail = () => Promise.reject(new Error("the database is down"));
    setForTest({ store: { save: assert.fail, saveTasks: fail, list() {}, tasks() {} } });
    await serve({ jobs: [Noop] });
    await sidekiq.interaction("own", () => Noop.dispatch().wait());
    assert(logs.some(({ err }) => err?.message === "the database is down"));
  });

  it("know their interaction in a test mode, which writes nothing", async () => {
    const seen = [];
    const Tell = defineJob(
      "Tell",
      (again) => seen.push(currentInteraction().user) && again && Tell.performAsync(false),
    );
    testing.fake();
    onCleanup(testing.disable);
    await record("faked", () => Tell.performAsync(true), { user: "ann" });
    await testing.drain();
    await sidekiq.close();
    assert.deepEqual([seen, await redis.client.dbSize()], [["ann", "ann"], 0]);
  });
});
