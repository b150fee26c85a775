import assert from "node:assert/strict";
import { setImmediate as nextTurn } from "node:timers/promises";
import { close, defineJob, enqueueOnSuccess, push, ReleaseError, withLogContext, Workflow } from "ts-sidekiq";
import * as testing from "ts-sidekiq/testing";
import { onCleanup } from "../support/cleanup.js";
import { eventually } from "../support/eventually.js";
import { useRedis } from "../support/redis.js";
import { captureLogs, configureForTest, gate, serve } from "../support/server.js";

const Echo = defineJob("Echo", (value) => value);
const ROLLBACK = new Error("rolled back");

function failing(action) {
  const thenThrow = async () => {
    await action();
    throw ROLLBACK;
  };
  return assert.rejects(enqueueOnSuccess(thenThrow), ROLLBACK);
}

describe("enqueueOnSuccess", () => {
  const redis = useRedis();
  const jobs = async () =>
    (await redis.client.lRange("queue:default", 0, -1)).toReversed().map((text) => JSON.parse(text));
  const values = async () => (await jobs()).map(({ args }) => args[0]);

  it("holds every kind of push until its function resolves, and keeps their order", async () => {
    const jids = await enqueueOnSuccess(async () => {
      const first = await withLogContext({ request_id: "r-1" }, () => Echo.performAsync(0));
      const bulk = await Echo.performBulk(Array.from({ length: 2_500 }, (_, index) => [index + 1]));
      const last = await push({ class: "Echo", args: [2_501] });
      await Echo.performIn("1h", "later");
      await close();
      assert.equal(await redis.client.dbSize(), 0);
      return [first, ...bulk, last];
    });
    const pushed = await jobs();
    assert.deepEqual(
      pushed.map(({ jid }) => jid),
      jids,
    );
    assert.deepEqual([pushed[0].request_id, await redis.client.zCard("schedule")], ["r-1", 1]);
  });

  it("drops them if it throws, and leaves the pushes of others alone", async () => {
    const held = gate();
    await Promise.all([
      failing(() => Echo.performAsync("in").then(() => held)),
      Echo.performAsync("out").then(held.resolve),
    ]);
    await assert.rejects(
      enqueueOnSuccess(() => [Echo.performAsync("in"), assert.fail("at once")]),
      /at once/,
    );
    assert.deepEqual(await values(), ["out"]);
  });

  it("refuses a bad push at once, sends args as they were, and stamps the time of release", async () => {
    const argument = { n: 1 };
    await enqueueOnSuccess(async () => {
      await assert.rejects(Echo.performAsync(new Date()), /is a Date/);
      await Echo.performAsync(argument);
      argument.n = 2;
      const pushedAt = Date.now();
      await eventually(() => Date.now() > pushedAt + 100);
    });
    const [job] = await jobs();
    assert.deepEqual([job.args, job.enqueued_at - job.created_at > 0.09], [[{ n: 1 }], true]);
    await assert.rejects(enqueueOnSuccess(Promise.resolve()), /takes a function/);
  });

  it("holds what a lazy thenable pushes", async () => {
    // oxlint-disable-next-line unicorn/no-thenable
    const lazy = { then: (_, reject) => Echo.performAsync(1).then(() => reject(ROLLBACK)) };
    await assert.rejects(
      enqueueOnSuccess(() => lazy),
      ROLLBACK,
    );
    assert.deepEqual(await values(), []);
  });

  it("nests as savepoints do", async () => {
    await enqueueOnSuccess(async () => {
      await Echo.performAsync(1);
      await enqueueOnSuccess(() => Echo.performAsync(2));
      await failing(() => Echo.performAsync("inner failed"));
      await Echo.performAsync(3);
      assert.deepEqual(await values(), []);
    });
    await failing(() => enqueueOnSuccess(() => Echo.performAsync("outer failed")));
    assert.deepEqual(await values(), [1, 2, 3]);
  });

  it("gives a push that comes after its end the fate of the others", async () => {
    const ended = gate();
    const late = [];
    await enqueueOnSuccess(() => void late.push(ended.then(() => Echo.performAsync("kept"))));
    await failing(() => void late.push(ended.then(() => Echo.performAsync("dropped"))));
    ended.resolve();
    await Promise.all([late[0], assert.rejects(late[1], { name: "JobDroppedError", cause: ROLLBACK })]);
    assert.deepEqual(await values(), ["kept"]);
  });

  it("runs middleware at the call", async () => {
    configureForTest({ clientMiddleware: [(job, next) => nextTurn().then(() => job.args[0] !== "stop" && next())] });
    const answers = await enqueueOnSuccess(() => Echo.performBulk([["go"], ["stop"]]));
    assert.deepEqual([answers[1], await values()], [null, ["go"]]);
  });

  it("says which jobs Redis did not take, keeps the value, and can push them again", async () => {
    await redis.client.set("queue:broken", "not a list");
    let run;
    const error = await enqueueOnSuccess(async () => {
      await Echo.performAsync(1);
      run = await Echo.set({ queue: "broken" }).dispatch(2);
      return "order 7";
    }).catch((thrown) => thrown);
    assert(error instanceof ReleaseError);
    assert.match(error.message, /succeeded, but Redis did not confirm 1 of its 2 jobs/);
    assert.deepEqual(
      [error.value, error.errors.map(({ jid, mayHaveBeenPushed }) => [jid, mayHaveBeenPushed])],
      ["order 7", [[run.jid, false]]],
    );
    await assert.rejects(run.wait(), { name: "PushError" });

    await redis.client.del("queue:broken");
    assert.deepEqual([await error.retry(), await error.retry()], ["order 7", "order 7"]);
    assert.deepEqual(
      [await values(), await redis.client.lLen("queue:broken"), (await run.status()).state],
      [[1], 1, "queued"],
    );
  });

  it("outlasts a Redis that is down at release", async () => {
    await redis.stop();
    const error = await enqueueOnSuccess(() => Echo.performBulk([[1], [2]])).catch((thrown) => thrown);
    assert.equal(error.errors.length, 2);
    await redis.restart();
    await error.retry();
    assert.deepEqual(await values(), [1, 2]);
  });

  describe("with dispatch", () => {
    it("refuses a wait inside, and allows it afterwards", async () => {
      await serve({ jobs: [Echo] });
      const earlier = await Echo.dispatch("earlier");
      const { run, bulk } = await enqueueOnSuccess(async () => {
        const held = { run: await Echo.dispatch(1), bulk: Echo.dispatchBulk([[2], [3]]) };
        const uses = [
          () => held.run.wait(),
          () => held.run.status(),
          () => held.run.cancel(),
          () => held.bulk.wait(),
          () => Echo.attach(held.run.jid).wait(),
          () => enqueueOnSuccess(() => held.run.wait()),
          async () => (await enqueueOnSuccess(() => Echo.dispatch(4))).wait(),
        ];
        for (const use of uses) await assert.rejects(use, { name: "HeldJobError", message: /^Echo is held/ });
        assert.equal(await earlier.wait(), "earlier");
        return held;
      });
      assert.deepEqual([await run.wait(), await bulk.wait()], [1, [2, 3]]);
    });

    it("lets someone outside wait for the release", async () => {
      await serve({ jobs: [Echo] });
      const [dispatched, commit] = [gate(), gate()];
      const ended = enqueueOnSuccess(() => dispatched.resolve(Echo.dispatch(1)) ?? commit);
      const result = (await dispatched).wait();
      await nextTurn();
      commit.resolve();
      assert.deepEqual(await Promise.all([result, ended]), [1, undefined]);
    });

    it("rejects the wait for a dropped job", async () => {
      let run;
      await failing(async () => (run = await enqueueOnSuccess(() => Echo.dispatch(1))));
      await assert.rejects(run.wait(), { name: "JobDroppedError", cause: ROLLBACK });
      assert.equal(await redis.client.dbSize(), 0);
    });

    it("waits for the job that stands in for a duplicate, and takes no lock for a dropped one", async () => {
      const Once = defineJob("Once", () => "once", { unique: { for: "1m", until: "success" } });
      await failing(() => Once.dispatch());
      await Once.dispatch();
      const run = await enqueueOnSuccess(() => Once.dispatch());
      assert.equal((await jobs()).length, 1);
      await serve({ jobs: [Once] });
      assert.equal(await run.wait(), "once");
    });
  });

  it("works inside a job, and inside a workflow that is replayed", async () => {
    const ran = [];
    const release = gate();
    const Note = defineJob("Note", (value) => ran.push(value) && value);
    const Slow = defineJob("Slow", () => release);
    const Parent = defineJob("Parent", () => enqueueOnSuccess(() => Note.dispatch("job")).then((run) => run.wait()));
    class Flow extends Workflow("Flow") {
      async perform() {
        await failing(() => Note.performAsync("dropped"));
        const run = await enqueueOnSuccess(() => Note.dispatch("flow"));
        await Slow.dispatch().wait();
        return run.wait();
      }
    }
    await serve({ jobs: [Note, Slow, Parent, Flow] });
    assert.equal(await Parent.dispatch().wait(), "job");
    const flow = await Flow.dispatch();
    await eventually(() => redis.client.zCard("schedule"));
    release.resolve();
    assert.deepEqual([await flow.wait(), ran], ["flow", ["job", "flow"]]);
  });

  it("holds in the test modes, where inline jobs then run in turn", async () => {
    captureLogs("silent");
    onCleanup(testing.disable);
    testing.fake();
    await enqueueOnSuccess(() => Echo.performAsync(1).then(() => assert.deepEqual(testing.jobs(), [])));
    await failing(() => Echo.performAsync(2));
    assert.deepEqual(
      testing.jobs().map(({ args }) => args),
      [[1]],
    );

    const events = [];
    const Step = defineJob("Step", async (name) => {
      events.push(`start ${name}`);
      await nextTurn();
      events.push(`end ${name}`);
      if (name === "b") throw new RangeError("b failed");
    });
    testing.inline();
    await assert.rejects(
      enqueueOnSuccess(() => Step.performBulk([["a"], ["b"]]).then(() => events.push("commit"))),
      RangeError,
    );
    assert.deepEqual(events, ["commit", "start a", "end a", "start b", "end b"]);
  });
});
