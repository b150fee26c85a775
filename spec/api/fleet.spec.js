import assert from "node:assert/strict";
import { join } from "node:path";
import { defineJob, push } from "ts-sidekiq";
import { ProcessSet, Stats, WorkSet } from "ts-sidekiq/api";
import { startServer } from "ts-sidekiq/server";
import { onCleanup } from "../support/cleanup.js";
import { eventually } from "../support/eventually.js";
import { tempDir } from "../support/files.js";
import { useRedis } from "../support/redis.js";
import { runRuby, startSidekiq } from "../support/ruby.js";
import { runCli } from "../support/worker.js";
import { addTo, enqueue, job } from "./fixtures.js";

describe("the fleet", () => {
  const redis = useRedis();

  async function seed() {
    await redis.client.mSet({ "stat:processed": "1200", "stat:failed": "3" });
    await enqueue(redis, "default", [job(1), job(2)]);
    await enqueue(redis, "low", [job(3)]);
    await addTo(redis, "schedule", [job(4)]);
    await addTo(redis, "dead", [job(5), job(6)]);
  }

  it("has the figures that Sidekiq's own API has", async () => {
    await seed();
    const { processed, failed, enqueued, scheduledSize, retrySize, deadSize } = await Stats.fetch();
    const names = "%i[processed failed enqueued scheduled_size retry_size dead_size]";
    const ruby = await runRuby(redis, `stats = Sidekiq::Stats.new; ${names}.map { |name| stats.public_send(name) }`);
    assert.deepEqual([processed, failed, enqueued, scheduledSize, retrySize, deadSize], ruby);
    assert.deepEqual(ruby, [1_200, 3, 3, 1, 0, 2]);
  });

  it("gives a history that a reset leaves alone", async () => {
    await seed();
    const date = new Date(Date.now() - 86_400_000).toISOString().slice(0, 10);
    await redis.client.set(`stat:processed:${date}`, "9");
    await Stats.reset(["processed"]);
    assert.deepEqual((await Stats.history(3))[1], { date, processed: 9, failed: 0 });
    const { processed, failed } = await Stats.fetch();
    assert.deepEqual([processed, failed], [0, 3]);
    await assert.rejects(Stats.history(0), /from 1 to 1825/);
  });

  it("shows Ruby's and Node's workers with their jobs, and quiets and stops them", async () => {
    const Nap = defineJob("Nap", () => new Promise((resolve) => (wake = resolve)), { queue: "node" });
    let wake;
    const jids = [await Nap.performAsync(), await push({ class: "RubyNap", args: [] })];
    const server = await startServer({ jobs: [Nap], queues: ["node"], concurrency: 3 });
    onCleanup(() => server.stop());
    const dir = await tempDir({ "jobs.rb": "class RubyNap; include Sidekiq::Worker; def perform; sleep; end; end" });
    const ruby = await startSidekiq(redis, { file: join(dir, "jobs.rb"), args: ["-t", "1"] });
    await redis.client.sAdd("processes", "gone:1:abc");

    await eventually(async () => (await new WorkSet().all()).length === 2 && (await new WorkSet().size()) === 2);
    for (const jid of jids) assert.ok((await new WorkSet().findWork(jid)).runAt <= new Date());
    const processes = (await new ProcessSet().all()).toSorted((one, other) => other.concurrency - one.concurrency);
    assert.deepEqual(
      processes.map(({ runtime, queues, concurrency, busy }) => [runtime, queues, concurrency, busy]),
      [
        ["node", ["node"], 3, 1],
        ["ruby", ["default"], 2, 1],
      ],
    );

    wake();
    await Promise.all([processes[0].quiet(), processes[1].stop()]);
    assert.equal((await ruby.waitForExit()).code, 0);
    await eventually(async () => (await new ProcessSet().get(processes[0].identity)).isStopping);
    await server.stop();
  });

  describe("ts-sidekiq status", () => {
    it("prints tables, with no control character from a name", async () => {
      await seed();
      await enqueue(redis, "red\u001B[31m", [job(7)]);
      await redis.client.sAdd("paused", "low");
      const { code, stdout } = await runCli(redis, ["status"]);
      assert.equal(code, 0);
      assert.match(stdout, /^ +1,200 +3 +0 +4 +1 +0 +2$/m);
      assert.match(stdout, /^default +2 .* not served\nlow +1 .* paused\nred\\x1b\[31m/m);
      assert.match(stdout, /No workers are running/);
    });

    it("prints JSON", async () => {
      await seed();
      const { processed, queues, processes } = JSON.parse((await runCli(redis, ["status", "--json"])).stdout);
      assert.deepEqual([processed, queues.map(({ size }) => size), processes], [1_200, [2, 1], []]);
    });

    it("says so when Redis is down", async () => {
      await redis.stop();
      const { code, stderr } = await runCli(redis, ["status"]);
      assert.equal(code, 1);
      assert.match(stderr, /^ts-sidekiq: Cannot connect to Redis/);
    });
  });
});
