import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { activeJob, chain, defineJob, remoteJob, Workflow } from "ts-sidekiq";
import { RetrySet } from "ts-sidekiq/api";
import { eventually } from "../support/eventually.js";
import { fixture } from "../support/files.js";
import { useRedis } from "../support/redis.js";
import { withRubyFile } from "../support/ruby-file.js";
import { runRuby, sidekiqVersion, startSidekiq } from "../support/ruby.js";
import { serve as serveWith } from "../support/server.js";

const Sum = remoteJob("Sum");
const Evaluate = remoteJob("Evaluate");

describe("results across the two languages", () => {
  const redis = useRedis();
  const app = () => withRubyFile(`require ${JSON.stringify(fixture("rails/results.rb"))}`);
  const startRuby = async () => startSidekiq(redis, { file: await app() });

  const serve = (...jobs) => serveWith({ jobs, queues: ["node"] });

  describe("when Node waits on Ruby", () => {
    it("gives the value of a job and of an Active Job, exactly", async () => {
      await startRuby();
      assert.deepEqual(await Sum.dispatch(2n ** 62n, 1).wait(), { total: 2n ** 62n + 1n, label: "Σ" });
      assert.deepEqual(await Evaluate.dispatchBulk([["nil"], [":ok"], ["2**62"]]).wait(), [null, "ok", 2n ** 62n]);
      assert.equal((await Evaluate.dispatch('"é" * 100_000').wait()).length, 100_000);
      assert.equal(await activeJob("DoubleJob").dispatch(21).wait(), 42);
    });

    it("stores nothing for a job that nobody waits for", async () => {
      const sidekiq = await startRuby();
      await Sum.performAsync(1);
      await sidekiq.waitForLog({ msg: "done" });
      assert.deepEqual(await redis.client.keys("ts-sidekiq:*"), []);
    });

    it("outlasts a retry, and rejects with Ruby's error once the job is dead", async () => {
      await startRuby();
      const run = await Evaluate.set({ retry: 1 }).dispatch('raise IOError, "no \\xFF #{attempt}"');
      const outcome = assert.rejects(run.wait(), { name: "IOError", message: "no \uFFFD 2", stack: /results\.rb/ });
      const entry = await eventually(async () => (await new RetrySet().findJob(run.jid)) ?? null);
      assert.equal((await run.status()).state, "retrying");
      await entry.addToQueue();
      await outcome;
      assert.equal((await run.status()).state, "failed");
      await assert.rejects(remoteJob("Missing", { retry: false }).dispatch().wait(), { name: "NameError" });
    });

    it("rejects when a hook discards the job", async function () {
      if ((await sidekiqVersion(redis)).startsWith("6.4")) this.skip();
      await startRuby();
      for (const retry of [5, 0])
        await assert.rejects(remoteJob("Discarded", { retry }).dispatch().wait("10s"), { name: "IOError" });
      assert.equal(await redis.client.exists(["retry", "dead"]), 0);
    });

    it("follows Active Job's own retries and discards", async () => {
      await startSidekiq(redis, { file: await app(), pollEvery: 0.05 });
      const Flaky = activeJob("FlakyJob", { retry: false });
      assert.equal(await Flaky.dispatch(2).wait(), 3);
      await assert.rejects(Flaky.dispatch(99).wait(), { name: "IOError", message: "attempt 6" });
      await assert.rejects(Flaky.dispatch(null).wait(), { name: "KeyError", message: "gone" });
    });

    it("fails the wait and not the job when the value is not JSON", async () => {
      await startRuby();
      for (const [code, message] of [
        ["{at: [Time.now]}", /result of Evaluate: it holds a Time/],
        ["Float::NAN", /NaN/],
        ["[].tap { _1 << _1 }", /nested past 100/],
        ['"x" * 20_000_000', /larger than the limit/],
      ]) {
        await assert.rejects(Evaluate.dispatch(code).wait(), { name: "ResultError", message });
      }
      assert.equal(await redis.client.exists(["retry", "dead"]), 0);
    });

    it("never starts a job that was cancelled", async () => {
      const run = await Evaluate.dispatch("1");
      await run.cancel();
      await (await startRuby()).waitForLog({ msg: "cancelled" });
      assert.equal(await redis.client.exists("seen"), 0);
      await assert.rejects(run.wait(), { name: "JobCancelledError" });
      assert.ok((await redis.client.ttl(`ts-sidekiq:run:${run.jid}`)) <= 86_400);
    });

    it("has Ruby jobs as steps of a chain and of a workflow that leaves memory meanwhile", async () => {
      const Double = activeJob("DoubleJob");
      const Total = defineJob("Total", ({ total }) => total, { queue: "node" });
      const Pricing = chain("Pricing", [Sum, Total, Double], { queue: "node" });
      class Both extends Workflow("Both", { queue: "node" }) {
        async perform() {
          const values = await Promise.all([
            Double.dispatch(1).wait(),
            Double.dispatch(1).wait(),
            Sum.dispatch(3).wait(),
          ]);
          const failure = await Evaluate.set({ retry: 0 })
            .dispatch("1 / 0")
            .wait()
            .catch((error) => error.name);
          return [...values, failure];
        }
      }
      await serve(Total, Pricing, Both);
      const runs = [await Pricing.dispatch(20, 1), await Both.dispatch()];
      await eventually(async () => (await redis.client.zCard("schedule")) === 2);
      await startRuby();
      assert.deepEqual(await Promise.all(runs.map((run) => run.wait())), [
        42,
        [2, 2, { total: 3, label: "Σ" }, "ZeroDivisionError"],
      ]);
    });

    it("names the Ruby file when it is missing", async () => {
      await startSidekiq(redis, { file: fixture("rails/results.rb") });
      await assert.rejects(Sum.dispatch(1).wait(100), { name: "WaitTimeoutError", message: /ts-sidekiq ruby/ });
    });
  });

  describe("when Ruby waits on Node", () => {
    const ruby = async (code) =>
      runRuby(redis, code, { file: await withRubyFile('TsSidekiq.job("Node", queue: "node")') });

    it("gives the value as JSON, also to a later wait", async () => {
      await serve(defineJob("Node", (id) => ({ id, text: "é".repeat(50_000) })));
      const code = `run = TsSidekiq.dispatch(Node.set(retry: 1), 2**62)
        [run.wait(20), TsSidekiq.attach(run.jid).wait(0)].map { |value| value == {"id" => 2**62, "text" => "é" * 50_000} }`;
      assert.deepEqual(await ruby(code), [true, true]);
    });

    it("raises for a dead job, a value that is not JSON, a timeout and an unknown jid", async () => {
      await serve(defineJob("Node", (kind) => (kind === "throw" ? Promise.reject(new RangeError("no")) : new Map())));
      const code = `[
        -> { TsSidekiq.dispatch(Node.set(retry: 0), "throw").wait(20) },
        -> { TsSidekiq.dispatch(Node, "map").wait(20) },
        -> { TsSidekiq.dispatch(Node.set(queue: "unserved")).wait(0.05) },
        -> { TsSidekiq.attach("abc").wait },
      ].map { |wait| wait.call rescue "#{$!.class} #{$!.message}" }`;
      const [dead, map, late, unknown] = await ruby(code);
      assert.equal(dead, "TsSidekiq::JobFailed RangeError: no");
      assert.match(map, /JobFailed ResultError: Cannot send the result of Node/);
      assert.match(late, /WaitTimeout Job \w+ has not ended after 0.05 s/);
      assert.match(unknown, /There is no dispatched job abc/);
    });

    it("leaves Sidekiq's pool free, however many threads wait", async () => {
      const waiting = ruby(
        `Array.new(30) { |number| Thread.new { TsSidekiq.dispatch(Node, number).wait(25) } }.map(&:value)`,
      );
      await eventually(async () => /blocked_clients:30\b/.test(await redis.client.info("clients")));
      await serve(defineJob("Node", (number) => sleep(1, number)));
      assert.deepEqual(
        await waiting,
        Array.from({ length: 30 }, (_, number) => number),
      );
    });
  });
});
