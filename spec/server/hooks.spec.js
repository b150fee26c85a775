import assert from "node:assert/strict";
import { once } from "node:events";
import { setImmediate as tick } from "node:timers/promises";
import { currentJob, defineJob, Job, JobTimeoutError, ShutdownError, withLogContext } from "ts-sidekiq";
import { eventually } from "../support/eventually.js";
import { useRedis } from "../support/redis.js";
import { captureLogs, configureForTest, gate, pushRaw, serve, waitForEntries } from "../support/server.js";

describe("a running job", () => {
  const redis = useRedis();
  const processed = (count) => eventually(async () => (await redis.client.get("stat:processed")) === String(count));
  let seen;
  const Probe = defineJob("Probe", (...args) => void seen.push(["perform", ...args]));

  beforeEach(() => (seen = []));

  it("has an instance, a context and log lines of its own", async () => {
    const logs = captureLogs();
    class Hard extends Job("Hard") {
      calls = 0;
      async perform(secret) {
        await tick();
        seen.push([this.jid, ++this.calls, currentJob().payload.args[0] === secret, this.signal.aborted]);
        this.logger.info("working");
      }
    }
    const jids = await withLogContext({ request_id: "r-1" }, () => Hard.performBulk([["s3cret"], ["s3cret"]]));
    await serve({ jobs: [Hard] });
    await processed(2);
    assert.deepEqual(
      seen,
      jids.map((jid) => [jid, 1, true, false]),
    );
    const lines = logs.filter(({ jid }) => jid === jids[0]);
    assert.deepEqual(
      lines.map((line) => [line.msg, line.class, line.queue, line.request_id, typeof line.elapsed]),
      ["start", "working", "done"].map((msg) => [
        msg,
        "Hard",
        "default",
        "r-1",
        msg === "done" ? "number" : "undefined",
      ]),
    );
    assert.doesNotMatch(JSON.stringify(logs), /s3cret/);
  });

  it("logs at its own level", async () => {
    const logs = captureLogs();
    const Chatty = defineJob("Probe", () => currentJob().logger.debug("detail"));
    for (const log_level of ["DEBUG", "warn", "nonsense", 0])
      await pushRaw(redis, { log_level, jid: `j-${log_level}` });
    await serve({ jobs: [Chatty], concurrency: 1 });
    await processed(4);
    assert.deepEqual(
      logs.filter(({ jid }) => jid).map(({ jid, msg }) => `${jid} ${msg}`),
      [
        "j-DEBUG start",
        "j-DEBUG detail",
        "j-DEBUG done",
        "j-nonsense start",
        "j-nonsense done",
        "j-0 start",
        "j-0 done",
      ],
    );
  });

  it("lends its tags to nothing that the worker does next", async () => {
    const logs = captureLogs();
    for (let round = 0; round < 300; round++) {
      await pushRaw(redis, { request_id: "r-1" });
      await pushRaw(redis, "{oops");
    }
    await serve({ jobs: [defineJob("Probe", async () => {})], concurrency: 1 });
    await processed(600);
    assert.deepEqual(
      logs.filter(({ msg, request_id }) => msg.includes("unreadable") && request_id),
      [],
    );
  });

  describe("inside server middleware", () => {
    const around = (name) => async (job, next) => {
      seen.push([`${name} in`, job.class, currentJob().jid === job.jid]);
      await next().finally(() => seen.push([`${name} out`]));
    };

    it("is wrapped by each in turn, and gets the args that they leave", async () => {
      configureForTest({ serverMiddleware: [around("a"), around("b"), (job, next) => ((job.args = [2]), next())] });
      await Probe.performAsync(1);
      await serve({ jobs: [Probe] });
      await processed(1);
      assert.deepEqual(seen, [["a in", "Probe", true], ["b in", "Probe", true], ["perform", 2], ["b out"], ["a out"]]);
    });

    it("counts as done when one stops it or rescues it, and as failed when one throws", async () => {
      const ways = {
        stop: () => {},
        rescue: (next) => next().catch(() => {}),
        throw: () => assert.fail("no"),
        forget: (next) => void next(),
      };
      configureForTest({ serverMiddleware: [(job, next) => ways[job.args[0]](next)] });
      const Fail = defineJob("Fail", async (way) => (seen.push(way), await tick(), assert.fail("failed")));
      await Fail.performBulk(Object.keys(ways).map((way) => [way]));
      await serve({ jobs: [Fail] });
      await processed(4);
      const failures = await waitForEntries(redis, "retry", 2);
      assert.deepEqual(failures.map(({ job }) => `${job.args} ${job.error_message}`).toSorted(), [
        "forget failed",
        "throw no",
      ]);
      assert.deepEqual(seen, ["rescue", "forget"]);
    });

    it("fails when it throws at once under one that does not await it", async () => {
      configureForTest({ serverMiddleware: [async (job, next) => (void next(), await tick())] });
      await pushRaw(redis, {});
      await serve({ jobs: [defineJob("Probe", () => assert.fail("failed"))] });
      await processed(1);
      assert.equal(await redis.client.zCard("retry"), 1);
    });
  });

  describe("with a timeout", () => {
    it("has its signal aborted, and fails", async () => {
      const perform = async () => {
        await once(currentJob().signal, "abort");
        seen.push(currentJob().signal.reason);
      };
      await pushRaw(redis, {});
      await serve({ jobs: [defineJob("Probe", perform, { timeout: "20ms" })] });
      const [{ job }] = await waitForEntries(redis, "retry", 1);
      assert.deepEqual(
        [job.error_class, job.error_message],
        ["JobTimeoutError", "Probe ran for longer than its timeout of 20ms"],
      );
      assert.ok(seen[0] instanceof JobTimeoutError);
    });

    it("keeps its slot until it returns, and its late end counts for nothing", async () => {
      const release = gate();
      const Deaf = defineJob("Deaf", () => release.then(() => assert.fail("late")), { timeout: "20ms" });
      await Deaf.performAsync();
      await Probe.performAsync();
      await serve({ jobs: [Deaf, Probe], concurrency: 1 });
      await waitForEntries(redis, "retry", 1);
      assert.deepEqual([seen, await redis.client.lLen("queue:default")], [[], 1]);
      release.resolve();
      await processed(2);
      await waitForEntries(redis, "retry", 1, (job) => job.error_class === "JobTimeoutError");
      assert.equal(await redis.client.get("stat:failed"), "1");
    });

    it("leaves no timer behind when it ends in time", async () => {
      await pushRaw(redis, {});
      const timers = () => process.getActiveResourcesInfo().filter((kind) => kind === "Timeout").length;
      const before = timers();
      const server = await serve({ jobs: [defineJob("Probe", () => tick(), { timeout: "1h" })] });
      await processed(1);
      await server.stop();
      assert.ok(timers() <= before);
    });
  });

  describe("in a worker that stops", () => {
    const HOOKS = ["onStartup", "onBeat", "onQuiet", "onShutdown"];

    it("ends between the lifecycle hooks, each of which is awaited", async () => {
      configureForTest(Object.fromEntries(HOOKS.map((name) => [name, async () => (await tick(), seen.push(name))])));
      const [started, release] = [gate(), gate()];
      await pushRaw(redis, {});
      await pushRaw(redis, {});
      const perform = async () => (seen.push("start"), started.resolve(), await release, seen.push("end"));
      const server = await serve({ jobs: [defineJob("Probe", perform)], concurrency: 1, timeout: "1m" });
      await started;
      server.quiet();
      await eventually(() => seen.includes("onQuiet"));
      const stopped = Promise.all([server.stop(), server.stop(), server.stopped]);
      release.resolve();
      await stopped;
      assert.deepEqual(
        seen.filter((name) => name !== "onBeat"),
        ["onStartup", "start", "onQuiet", "end", "onShutdown"],
      );
      assert.ok(seen.includes("onBeat"));
      assert.equal(await redis.client.lLen("queue:default"), 1);
    });

    it("is put back unchanged when time runs out, and no hook calls that a failure", async () => {
      configureForTest({ onError: (error) => seen.push(error) });
      const started = gate();
      let reason;
      const perform = async () => {
        started.resolve();
        await once(currentJob().signal, "abort");
        throw (reason = currentJob().signal.reason);
      };
      const text = '{"class":"Probe", "args":[1.0],"jid":"a","queue":"default"}';
      await pushRaw(redis, text);
      const server = await serve({ jobs: [defineJob("Probe", perform)], timeout: "50ms" });
      await started;
      await server.stop();
      assert.ok(reason instanceof ShutdownError);
      assert.deepEqual([await redis.client.lRange("queue:default", 0, -1), seen], [[text], []]);
      assert.equal(await redis.client.exists(["retry", "stat:processed"]), 0);
    });

    it("is not held up for ever by a hook that never ends", async () => {
      const never = () => new Promise(() => {});
      configureForTest({ onQuiet: never, onShutdown: never, onBeat: never });
      await pushRaw(redis, {});
      const Stuck = defineJob("Probe", () => assert.fail(), { retryIn: () => (seen.push("asked"), never()) });
      const server = await serve({ jobs: [Stuck], timeout: "50ms" });
      await eventually(() => seen.length);
      await server.stop();
      assert.equal(await redis.client.lLen("queue:default"), 1);
    });
  });

  it("never starts if onStartup throws", async () => {
    configureForTest({ onStartup: () => assert.fail("no database"), onShutdown: () => seen.push("onShutdown") });
    await Probe.performAsync();
    await assert.rejects(serve({ jobs: [Probe] }), /no database/);
    assert.deepEqual([seen, (await redis.client.keys("*")).toSorted()], [[], ["queue:default", "queues"]]);
  });

  it("reaches its place although every other hook throws", async () => {
    const logs = captureLogs();
    const names = ["onBeat", "onDeath", "onError", "onQuiet", "onShutdown"];
    configureForTest(Object.fromEntries(names.map((name) => [name, async () => assert.fail(name)])));
    await pushRaw(redis, { class: "Missing", retry: 0 });
    const server = await serve({ jobs: [Probe] });
    await waitForEntries(redis, "dead", 1);
    await server.stop();
    const reported = logs.filter(({ level }) => level === 50).map(({ msg }) => msg.replace("error during ", ""));
    assert.deepEqual(new Set(reported), new Set(names));
  });
});
