import assert from "node:assert/strict";
import { once } from "node:events";
import { pino } from "pino";
import { Client, configure, currentJob, defineJob, Job, PerformLater, remoteJob, reportProgress } from "ts-sidekiq";
import { JobCancelledError, JobFailedError, ResultError, RunNotFoundError, WaitTimeoutError } from "ts-sidekiq";
import { onCleanup } from "../support/cleanup.js";
import { eventually } from "../support/eventually.js";
import { ROOT } from "../support/files.js";
import { runProcess } from "../support/process.js";
import { startProxy } from "../support/proxy.js";
import { useRedis } from "../support/redis.js";
import { gate, work } from "../support/server.js";

const Echo = defineJob("Echo", (value) => value);

describe("awaiting a job", () => {
  const redis = useRedis({ configure: { logger: pino({ enabled: false }) } });
  const stateOf = async (run) => (await run.status()).state;
  const reaches = (run, state) => eventually(async () => (await stateOf(run)) === state);

  async function retryNow() {
    const [entry] = await eventually(
      async () => (await redis.client.zCard("retry")) && redis.client.zRange("retry", 0, 0),
    );
    await redis.client.zAdd("retry", { score: 0, value: entry });
  }

  const waitersOf = async (jid) =>
    (await redis.client.hKeys(`ts-sidekiq:run:${jid}`)).filter((field) => field.startsWith("@"));

  it("gives the result of a function, a class and a method", async () => {
    class Double extends Job("Double") {
      perform(number) {
        return number * 2;
      }
    }
    class Report extends PerformLater("Report", { total: true }) {
      static Async = this.async();
      total() {
        return 7;
      }
    }
    await work([Echo, Double, Report]);
    const results = [
      Echo.dispatch("a").wait(),
      Double.dispatch(4).wait(30_000),
      Report.Async.total.dispatch().wait("30s"),
    ];
    assert.deepEqual(await Promise.all(results), ["a", 8, 7]);
  });

  it("pushes once, however often it is awaited", async () => {
    const dispatch = Echo.dispatch(1);
    const waits = [dispatch.wait(), dispatch.wait(), (await dispatch).wait()];
    assert.equal(await redis.client.lLen("queue:default"), 1);
    await work([Echo]);
    assert.deepEqual(await Promise.all(waits), [1, 1, 1]);
  });

  it("gives a bulk's results in order, on one blocking connection", async () => {
    const numbers = [...Array(2_500).keys()];
    const results = Echo.dispatchBulk(numbers.map((number) => [number])).wait();
    const single = Echo.dispatch("one").wait();
    await eventually(async () => (await redis.client.lLen("queue:default")) === 2_501);
    await eventually(async () => (await redis.client.clientList()).filter(({ cmd }) => cmd === "blmpop").length === 1);
    await work([Echo]);
    assert.deepEqual([await results, await single], [numbers, "one"]);
    assert.deepEqual(await Echo.dispatchBulk([]).wait(), []);
  });

  it("gives the value to other processes, before and after the end, and lets them exit", async () => {
    const { jid } = await Echo.dispatch("shared");
    const script = `import { remoteJob } from "ts-sidekiq"; console.log(await remoteJob("Echo").attach("${jid}").wait());`;
    const attach = () =>
      runProcess("node", ["--input-type=module", "-e", script], { cwd: ROOT, env: { REDIS_URL: redis.url } });
    const early = [attach(), attach()];
    await eventually(async () => (await waitersOf(jid)).length === 2);
    await work([Echo]);
    const outputs = [...(await Promise.all(early)), await attach()].map(({ stdout }) => stdout);
    assert.deepEqual(outputs, ["shared\n", "shared\n", "shared\n"]);
  });

  it("carries a result the size of a PDF, and keeps it for its TTL", async () => {
    const pdf = Buffer.alloc(20 * 1024 * 1024, "%PDF");
    const Render = defineJob("Render", () => pdf);
    await work([Render, Echo]);
    const run = await Render.dispatch();
    assert.ok(pdf.equals(await run.wait()));
    assert.ok(Math.abs((await redis.client.ttl(`ts-sidekiq:run:${run.jid}`)) - 86_400) < 60);
    const brief = await Echo.set({ resultTtl: "5m" }).dispatch(1);
    await brief.wait();
    assert.ok(Math.abs((await redis.client.ttl(`ts-sidekiq:run:${brief.jid}`)) - 300) < 60);
  });

  it("stores nothing for performAsync", async () => {
    const jid = await Echo.performAsync(1);
    assert.deepEqual((await redis.client.keys("*")).toSorted(), ["queue:default", "queues"]);
    const server = await work([Echo]);
    await eventually(async () => (await redis.client.get("stat:processed")) === "1");
    await server.stop();
    assert.deepEqual(await redis.client.keys(`*${jid}*`), []);
  });

  it("outlasts retries, and then rejects with the job's own error", async () => {
    const Flaky = defineJob(
      "Flaky",
      () => {
        const cause = new RangeError("deep");
        throw Object.assign(new TypeError(`attempt ${currentJob().attempt}`, { cause }), { code: "E_X" });
      },
      { retry: 1 },
    );
    await work([Flaky]);
    const run = await Flaky.dispatch();
    const failure = run.wait().catch((error) => error);
    await reaches(run, "retrying");
    assert.ok((await run.status()).dueAt > new Date());
    await retryNow();
    const error = await failure;
    assert.ok(error instanceof JobFailedError);
    assert.deepEqual(
      [error.name, error.message, error.code, error.jid, error.cause.name],
      ["TypeError", "attempt 2", "E_X", run.jid, "RangeError"],
    );
    assert.match(error.stack, /wait\.spec\.js/);
    assert.equal((await run.status()).error.message, "attempt 2");
  });

  it("follows a dead job that is retried by hand", async () => {
    let isMended = false;
    const Broken = defineJob("Broken", () => (isMended ? "mended" : assert.fail("broken")), { retry: 0 });
    await work([Broken]);
    const run = await Broken.dispatch();
    await assert.rejects(run.wait(), /broken/);
    isMended = true;
    await redis.client.lPush("queue:default", (await redis.client.zPopMin("dead")).value);
    await reaches(run, "done");
    assert.equal(await run.wait(), "mended");
  });

  it("gives a new wait no failure that was meant for one that had timed out", async () => {
    let runs = 0;
    const Flaky = defineJob("Flaky", () => (++runs === 1 ? assert.fail() : "second"), { retry: 0 });
    const run = await Flaky.dispatch();
    await assert.rejects(run.wait(50), { name: "WaitTimeoutError" });
    await eventually(async () => !(await redis.client.clientList()).some(({ cmd }) => cmd === "blmpop"));
    await work([Flaky]);
    await reaches(run, "failed");
    await redis.client.lPush("queue:default", (await redis.client.zPopMin("dead")).value);
    await reaches(run, "done");
    assert.equal(await run.wait(), "second");
  });

  it("fails the wait, and not the job, for a result that cannot be sent", async () => {
    class Invoice {}
    const Odd = defineJob("Odd", (kind) =>
      kind === "large" ? Buffer.alloc(33 * 1024 * 1024) : { rows: [new Invoice()] },
    );
    await work([Odd]);
    await assert.rejects(
      Odd.dispatch("class").wait(),
      (error) => error instanceof ResultError && /Odd: rows\[0\] is a Invoice/.test(error.message),
    );
    await assert.rejects(Odd.dispatch("large").wait(), /larger than the limit of 32 MiB/);
    assert.deepEqual([await redis.client.zCard("retry"), await redis.client.get("stat:processed")], [0, "2"]);
  });

  it("ends at its timeout or signal, and leaves the job", async () => {
    const run = await Echo.dispatch("late");
    await assert.rejects(
      run.wait(10),
      (error) => error instanceof WaitTimeoutError && /serves "default"/.test(error.message),
    );
    await assert.rejects(run.wait("1m", { signal: AbortSignal.timeout(5) }), { name: "TimeoutError" });
    await assert.rejects(run.wait("soon"), /the timeout is 'soon'/);
    await assert.rejects(remoteJob("RubyJob", { queue: "ruby" }).dispatch().wait(10), /ts-sidekiq ruby/);
    await work([Echo]);
    assert.equal(await run.wait(), "late");
  });

  it("rejects at once for a jid that has no record, or a push that middleware stopped", async () => {
    await assert.rejects(Echo.attach(await Echo.performAsync(1)).wait(), RunNotFoundError);
    await assert.rejects(Echo.attach("0".repeat(24)).status(), RunNotFoundError);
    assert.throws(() => Echo.attach(null), /expected the jid/);
    configure({ clientMiddleware: [() => {}] });
    onCleanup(() => configure({ clientMiddleware: undefined }));
    await assert.rejects(Echo.dispatch(1).wait(), /middleware stopped it/);
  });

  it("tells the state and the progress", async () => {
    const finish = gate();
    const Slow = defineJob("Slow", async () => {
      reportProgress({ done: 1, of: 2 });
      await finish;
      reportProgress({ done: 2, of: 2 });
    });
    assert.equal(await stateOf(await Slow.dispatchIn("1h")), "scheduled");
    const run = await Slow.dispatch();
    assert.deepEqual(await run.status(), { state: "queued" });
    await work([Slow]);
    await eventually(async () =>
      assert.deepEqual(await run.status(), { state: "running", progress: { done: 1, of: 2 } }),
    );
    finish.resolve();
    assert.equal(await run.wait(), undefined);
    assert.deepEqual(await run.status(), { state: "done", progress: { done: 2, of: 2 } });
    assert.equal(await run.cancel(), false);
  });

  it("never starts a job that was cancelled while it waited", async () => {
    const started = [];
    const Note = defineJob("Note", (name) => void started.push(name));
    const run = await Note.dispatch("cancelled");
    const rejection = assert.rejects(run.wait(), JobCancelledError);
    assert.equal(await run.cancel(), true);
    await rejection;
    await work([Note], { concurrency: 1 });
    await Note.dispatch("kept").wait();
    assert.deepEqual(
      [started, await stateOf(run), await redis.client.get("stat:failed")],
      [["kept"], "cancelled", null],
    );
  });

  it("sees to cancellations and states in the fetch, once it has met a dispatched job", async () => {
    const started = [];
    const Note = defineJob("Note", async (name) => {
      const { jid, signal } = currentJob();
      started.push([name, await stateOf(Note.attach(jid))]);
      if (name === "endless") await once(signal, "abort");
    });
    await work([Note, Echo], { concurrency: 1 });
    await Note.dispatch("first").wait();
    const endless = await Note.dispatch("endless");
    const [cancelled, decoy] = [await Note.dispatch("cancelled"), await Note.dispatchIn("1h", "decoy")];
    await Echo.performAsync({ result_ttl: 1, jid: decoy.jid });
    await eventually(() => started.length === 2);
    await cancelled.cancel();
    await endless.cancel();
    await Note.dispatch("last").wait();
    assert.deepEqual(
      started,
      ["first", "endless", "last"].map((name) => [name, "running"]),
    );
    assert.equal(await stateOf(decoy), "scheduled");
  });

  it("aborts a running job that is cancelled, and does not retry it", async () => {
    const aborted = gate();
    const Endless = defineJob("Endless", async () => {
      const { signal } = currentJob();
      await once(signal, "abort");
      aborted.resolve(signal.reason);
      throw signal.reason;
    });
    const server = await work([Endless]);
    const run = await Endless.dispatch();
    await reaches(run, "running");
    await run.cancel();
    assert.ok((await aborted) instanceof JobCancelledError);
    await server.stop();
    assert.deepEqual(
      [await stateOf(run), await redis.client.exists(["retry", "dead", "queue:default"])],
      ["cancelled", 0],
    );
  });

  it("loses no wake-up when the connection drops with the notice on it", async () => {
    const proxy = await startProxy(redis);
    const client = new Client({ redis: { url: proxy.url } });
    onCleanup(() => client.close());
    const run = await Echo.set({ client }).dispatch("heard");
    const result = run.wait();
    await eventually(async () => (await redis.client.clientList()).some(({ cmd }) => cmd === "blmpop"));
    await eventually(async () => (await waitersOf(run.jid)).length);
    proxy.swallow();
    await work([Echo]);
    await reaches(Echo.attach(run.jid), "done");
    proxy.heal();
    proxy.cut();
    assert.equal(await result, "heard");
  });

  it("outlasts a restart of Redis", async () => {
    const result = (await Echo.dispatch("still here")).wait();
    await redis.restart();
    await work([Echo]);
    assert.equal(await result, "still here");
  });

  it("is the same wait through a second copy of the package", async () => {
    const [{ JobCancelledError: Other }, { reportProgress: report }] = await Promise.all(
      ["errors", "progress"].map((name) => import(`${import.meta.resolve(`#lib/results/${name}.js`)}?copy`)),
    );
    const Reporter = defineJob("Reporter", () => report("heard"));
    const [done, cancelled] = await Reporter.dispatchBulk([[], []]);
    await cancelled.cancel();
    await work([Reporter]);
    await assert.rejects(cancelled.wait(), Other);
    await done.wait();
    assert.equal((await done.status()).progress, "heard");
  });

  it("needs no pub/sub permission", async () => {
    await redis.client.sendCommand("ACL SETUSER app on >pw +@all -@dangerous +info ~* resetchannels".split(" "));
    configure({ redis: { url: redis.url, username: "app", password: "pw" } });
    await work([Echo]);
    assert.equal(await Echo.dispatch("allowed").wait(), "allowed");
  });
});
