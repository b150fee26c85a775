import assert from "node:assert/strict";
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { pino } from "pino";
import { Client, configure, currentJob, defineJob, JobCancelledError, Workflow } from "ts-sidekiq";
import { configuredClient } from "#lib/client/client.js";
import { findWorkflow, listWorkflows, readSteps } from "#lib/workflow/records.js";
import { onCleanup } from "../support/cleanup.js";
import { eventually } from "../support/eventually.js";
import { startProxy } from "../support/proxy.js";
import { useRedis } from "../support/redis.js";
import { gate, work } from "../support/server.js";
import { workflow } from "./support.js";

describe("a workflow", () => {
  const redis = useRedis({ configure: { logger: pino({ enabled: false }) } });
  const Echo = defineJob("Echo", (value) => value);
  const Remote = defineJob("Remote", (value) => value, { queue: "remote" });
  const parked = (count = 1) => eventually(async () => (await redis.client.zCard("schedule")) === count);

  async function hurry(set) {
    const [entry] = await eventually(async () => (await redis.client.zCard(set)) && redis.client.zRange(set, 0, 0));
    await redis.client.zAdd(set, { score: 0, value: entry });
  }

  /** As Ruby's Web UI does it. */
  async function retryDead(name) {
    const entries = await redis.client.zRange("dead", 0, -1);
    const entry = entries.find((text) => JSON.parse(text).class === name);
    await redis.client.zRem("dead", entry);
    await redis.client.lPush("queue:default", entry);
  }

  async function resumed(run) {
    await retryDead("Flow");
    await eventually(async () => (await run.status()).state === "done");
    return run.wait();
  }

  it("processes a document, at concurrency 1", async () => {
    const document = { id: 7, update: (fields) => Object.assign(document, fields) };
    const ParseMediaJob = defineJob("ParseMediaJob", ({ documentId }) => `text of ${documentId}`);
    const analysed = gate();
    const AnalyzeDocumentJob = defineJob("AnalyzeDocumentJob", ({ content }) => analysed.resolve(content));
    const extractors = ["Vectorize", "Investment", "Parcel", "Commitments"].map((name) =>
      defineJob(name, ({ content }) => `${name}: ${content}`),
    );
    class DocumentProcessingJob extends Workflow("DocumentProcessingJob") {
      async perform({ documentId }) {
        const found = await sleep(1, documentId === document.id && document);
        const content = await ParseMediaJob.dispatch({ documentId: found.id }).wait();
        await AnalyzeDocumentJob.dispatch({ content });
        const [embedding, investments, parcel, commitments] = await Promise.all(
          extractors.map((job) => job.dispatch({ content }).wait()),
        );
        await found.update({ embedding, investments, parcel, commitments });
      }
    }
    await work([DocumentProcessingJob, ParseMediaJob, AnalyzeDocumentJob, extractors], { concurrency: 1 });
    await DocumentProcessingJob.dispatch({ documentId: 7 }).wait();
    assert.deepEqual(
      [document.embedding, document.commitments, await analysed],
      ["Vectorize: text of 7", "Commitments: text of 7", "text of 7"],
    );
  });

  it("leaves the worker while it waits, and goes on elsewhere without repeating anything", async () => {
    let [steps, stamped] = [0, 0];
    configure({ clientMiddleware: [(job, next) => ((stamped += job.class === "Remote"), next())] });
    onCleanup(() => configure({ clientMiddleware: undefined }));
    const Flow = workflow(async (flow, id) => {
      const date = await flow.step("date", () => new Date(++steps));
      await Remote.performAsync("unawaited");
      return [id, date, ...(await Promise.all([Remote.dispatch("a").wait(), Remote.dispatch("a").wait()]))];
    });
    const first = await work([Flow]);
    const run = await Flow.dispatch(2n ** 62n);
    await parked();
    assert.equal((await findWorkflow(configuredClient().connection, run.jid)).state, "waiting");
    assert.deepEqual([first.health().busy, (await run.status()).state], [0, "running"]);
    await first.stop();

    await work([Flow, Remote], { queues: ["default", "remote"] });
    assert.deepEqual(await run.wait(), [2n ** 62n, new Date(1), "a", "a"]);
    assert.deepEqual(
      [steps, stamped, await redis.client.zCard("schedule"), await redis.client.get("stat:failed")],
      [1, 3, 0, null],
    );
  });

  it("sleeps as a scheduled job, and wakes on time", async () => {
    const Flow = workflow(async (flow) => {
      const before = await flow.step("before", Date.now);
      await flow.sleep("1200ms");
      await flow.sleep(new Date(0));
      return Date.now() - before;
    });
    await work([Flow]);
    const run = await Flow.dispatch();
    await parked();
    assert.ok((await run.wait()) >= 1_200);
  });

  it("lets middleware unwind, and no catch see it, when it leaves", async () => {
    const seen = [];
    configure({ serverMiddleware: [(_, next) => next().finally(() => seen.push("unwound"))] });
    onCleanup(() => configure({ serverMiddleware: undefined }));
    const Flow = workflow((flow) => flow.sleep("7d").catch(() => seen.push("caught")));
    await work([Flow]);
    await Flow.performAsync();
    await parked();
    assert.deepEqual(seen, ["unwound"]);
    const [{ score }] = await redis.client.zRangeWithScores("schedule", 0, 0);
    assert.ok(Math.abs(score - Date.now() / 1000 - 7 * 86_400) < 60);
  });

  it("replays a race as it first went", async () => {
    const winners = [];
    const Flow = workflow(async () => {
      winners.push(await Promise.race([Remote.dispatch("slow").wait(), Echo.dispatch("quick").wait()]));
      return Remote.set({ queue: "last" }).dispatch("end").wait();
    });
    await work([Flow, Echo]);
    const run = await Flow.dispatch();
    await parked();
    await work([Remote], { queues: ["remote", "last"], concurrency: 1 });
    await run.wait();
    assert.ok(winners.length > 1 && winners.every((winner) => winner === "quick"), String(winners));
  });

  it("comes back if it left while it was busy beside the loser of a race", async () => {
    const Flow = workflow(async (flow) => {
      const value = await Promise.race([Echo.dispatch("won").wait(), flow.sleep("7d")]);
      return sleep(900, value);
    });
    await work([Flow, Echo]);
    assert.equal(await Flow.dispatch().wait(), "won");
  });

  it("times a wait out, durably", async () => {
    const Flow = workflow(() =>
      Remote.dispatch(1)
        .wait("1200ms")
        .catch((error) => error.name),
    );
    await work([Flow]);
    const run = await Flow.dispatch();
    await parked();
    assert.equal(await run.wait(), "WaitTimeoutError");
  });

  it("runs loops, bulks, empty groups, nested workflows and jobs attached to", async () => {
    const Inner = workflow(
      async (flow, number) => flow.step("double", async () => 2 * (await Echo.dispatch(number).wait())),
      {},
      "Inner",
    );
    const Flow = workflow(async (flow, jid) => {
      let total = await Echo.attach(jid).wait();
      for (let round = 0; round < 3; round++) total += await flow.step("same name", () => round);
      const doubles = await Inner.dispatchBulk([[1], [2], [3]]).wait();
      const missing = await Echo.attach("nothing")
        .wait()
        .catch((error) => error.name);
      return [total, doubles, await Echo.dispatchBulk([]).wait(), await Promise.all([]), missing];
    });
    await work([Flow, Inner, Echo], { concurrency: 1 });
    const { jid } = await Echo.dispatchIn("1s", 10);
    assert.deepEqual(await Flow.dispatch(jid).wait(), [13, [2, 4, 6], [], [], "RunNotFoundError"]);
  });

  it("is not replayed for each of many children that end one by one", async () => {
    let replays = 0;
    const Slow = defineJob("Slow", (number) => sleep(1, number));
    const Flow = workflow(async () => {
      replays++;
      return Promise.all(Array.from({ length: 1_200 }, (_, number) => Slow.dispatch(number).wait()));
    });
    await work([Flow, Slow], { concurrency: 1 });
    assert.deepEqual(await Flow.dispatch().wait(), [...Array(1_200).keys()]);
    assert.ok(replays <= 3, `${replays} replays`);
  });

  it("dies with a child, and is resumed from there", async () => {
    const ran = [];
    let isMended = false;
    const Part = defineJob(
      "Part",
      (name) => (
        ran.push(name),
        name === "optional" || (name === "two" && !isMended) ? assert.fail(`no ${name}`) : name
      ),
      { retry: 0 },
    );
    const Flow = workflow(async () => {
      const optional = await Part.dispatch("optional")
        .wait()
        .catch((error) => error.message);
      return [
        optional,
        await Part.dispatch("one").wait(),
        await Part.dispatch("two").wait(),
        await Part.dispatch("three").wait(),
      ];
    });
    await work([Flow, Part]);
    const run = await Flow.dispatch();
    await assert.rejects(run.wait(), { name: "AssertionError", message: "no two" });
    const { connection } = configuredClient();
    assert.deepEqual((await listWorkflows(connection).next()).value.state, "failed");
    assert.deepEqual(
      (await readSteps(connection, run.jid)).steps
        .map(({ state, value, error }) => [state, value ?? error.message])
        .toSorted(([, a], [, b]) => a.localeCompare(b)),
      [
        ["failed", "no optional"],
        ["failed", "no two"],
        ["done", "one"],
      ],
    );
    assert.ok((await redis.client.ttl(`ts-sidekiq:journal:${run.jid}`)) > 179 * 86_400);

    isMended = true;
    assert.deepEqual(await resumed(run), ["no optional", "one", "two", "three"]);
    assert.deepEqual(ran, ["optional", "one", "two", "two", "three"]);

    // The child that was replaced is still in the dead set, but retrying it runs nothing.
    await redis.client.zRemRangeByRank("dead", 0, 0);
    await retryDead("Part");
    await Part.dispatch("last").wait();
    assert.deepEqual(ran.slice(5), ["last"]);
    for (const key of await redis.client.keys(`ts-sidekiq:*${run.jid}`))
      assert.ok(Math.abs((await redis.client.ttl(key)) - 86_400) < 100, key);
  });

  it("takes the result of a dead child that was retried by hand", async () => {
    let runs = 0;
    const Part = defineJob("Part", () => (++runs === 1 ? assert.fail() : "by hand"), { retry: 0 });
    const Flow = workflow(() =>
      Part.dispatch()
        .wait()
        .catch(() => assert.fail("with no cause")),
    );
    await work([Flow, Part]);
    const run = await Flow.dispatch();
    await assert.rejects(run.wait(), /with no cause/);
    await retryDead("Part");
    await eventually(() => runs === 2);
    assert.deepEqual([await resumed(run), runs], ["by hand", 2]);
  });

  it("retries a step that threw, and none that it got past", async () => {
    const ran = [];
    const Flow = workflow(async (flow) => {
      const step = (name, fails) => flow.step(name, () => (ran.push(name), fails ? assert.fail(name) : name));
      await step("primary", true).catch(() => step("fallback"));
      return step("flaky", currentJob().attempt === 1);
    });
    await work([Flow]);
    const run = await Flow.dispatch();
    await hurry("retry");
    assert.deepEqual([await run.wait(), ran], ["flaky", ["primary", "fallback", "flaky", "flaky"]]);
  });

  it("does not retry a step whose value cannot be recorded", async () => {
    const Flow = workflow((flow) => flow.step("connect", () => ({ close() {} })));
    await work([Flow]);
    await assert.rejects(Flow.dispatch().wait(), /step "connect": close is a function/);
  });

  it("gives no result to the wrong call after a deploy", async () => {
    const before = await work([
      workflow(async (flow) => [
        await Echo.dispatch("a").wait(),
        await Echo.dispatch("b").wait(),
        await flow.sleep("1s"),
      ]),
      Echo,
    ]);
    const After = workflow(async () => [await Echo.dispatch("new").wait(), await Echo.dispatch("b").wait()]);
    const run = await After.dispatch();
    await parked();
    await before.stop();
    await work([After, Echo]);
    assert.deepEqual(await run.wait(), ["new", "b"]);
    assert.equal(
      (await readSteps(configuredClient().connection, run.jid)).steps.filter(({ kind }) => kind === "child").length,
      3,
    );
  });

  it("dies, saying why, if it asks for other children in every replay", async () => {
    const Flow = workflow(() => Remote.dispatch(Math.random()).wait());
    await work([Flow]);
    const run = await Flow.dispatch();
    for (let replay = 0; replay < 3; replay++) {
      await eventually(async () => (await redis.client.lLen("queue:remote")) === replay + 1);
      await hurry("schedule");
    }
    await assert.rejects(run.wait(), /makes different calls in each replay.*this\.step\(\)/);
  });

  it("is cancelled with its children, at any depth", async () => {
    const aborted = [gate(), gate()];
    const untilAborted = (index) => once(currentJob().signal, "abort").then(() => aborted[index].resolve(currentJob()));
    const Endless = defineJob("Endless", () => untilAborted(0));
    const Inner = workflow(() => Remote.dispatch("never").wait(), {}, "Inner");
    const Flow = workflow((flow) =>
      Promise.all([Inner.dispatch().wait(), Endless.dispatch().wait(), flow.step("long", () => untilAborted(1))]),
    );
    await work([Flow, Inner, Endless]);
    const run = await Flow.dispatch();
    await parked();
    await run.cancel();
    await assert.rejects(run.wait(), JobCancelledError);
    await Promise.all(aborted);
    const grandchild = JSON.parse(await redis.client.lIndex("queue:remote", 0));
    assert.equal((await Remote.attach(grandchild.jid).status()).state, "cancelled");
    await eventually(async () => (await redis.client.exists(["schedule", "queue:default", "retry", "dead"])) === 0);
  });

  it("dispatches a child once when the answer to its push is lost", async () => {
    const proxy = await startProxy(redis);
    configure({ redis: { url: proxy.url, timeout: "500ms" } });
    const Flow = workflow(async () => {
      void proxy.dropNextReply(/"class":"Remote"/);
      return (await Remote.dispatch("once")).jid;
    });
    await work([Flow]);
    const jid = await Flow.dispatch().wait();
    assert.deepEqual(
      (await redis.client.lRange("queue:remote", 0, -1)).map((text) => JSON.parse(text).jid),
      [jid],
    );
  });

  it("refuses a child on another Redis, and bad steps and sleeps", async () => {
    const client = new Client({ redis: { url: `${redis.url}/1` } });
    const Flow = workflow(
      (flow, what) =>
        ({
          other: () => Echo.set({ client }).performAsync(1),
          step: () => flow.step(() => 1),
          sleep: () => flow.sleep(5),
        })[what](),
      { retry: 0 },
    );
    await work([Flow]);
    await assert.rejects(Flow.dispatch("other").wait(), /Echo is on another Redis.*this\.step\(\)/);
    await assert.rejects(Flow.dispatch("step").wait(), /step takes a name/);
    await assert.rejects(Flow.dispatch("sleep").wait(), /sleep takes a duration.*got 5/);
  });
});
