import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { defineJob, Workflow } from "ts-sidekiq";
import { Queue } from "ts-sidekiq/api";
import { eventually } from "../support/eventually.js";
import { fixture } from "../support/files.js";
import { range } from "../support/range.js";
import { useRedis } from "../support/redis.js";
import { runRuby, startSidekiq } from "../support/ruby.js";
import { gate, work } from "../support/server.js";
import { forgetPastWorkers, untilTidy, untilWaiting, waiting } from "./support.js";

describe("a limit, with other features", () => {
  const redis = useRedis();

  it("shows a dispatched job as queued while it waits, and gives its result", async () => {
    const go = gate();
    const Double = defineJob("Double", (n) => go.then(() => 2 * n), { limit: { concurrency: 1 } });
    await work([Double]);
    const [first, second] = [await Double.dispatch(1), await Double.dispatch(2)];
    await eventually(async () => (await first.status()).state === "running");
    await untilWaiting(redis, 1);
    assert.equal((await second.status()).state, "queued");

    go.resolve();
    assert.deepEqual([await first.wait(), await second.wait()], [2, 4]);
  });

  it("spends none of the rate on jobs that were cancelled while they waited", async () => {
    const ran = [];
    const Sync = defineJob("Sync", (n) => void ran.push(n), { limit: { rate: "1/s" } });
    const runs = await Promise.all(range(100).map((n) => Sync.dispatch(n)));
    await Promise.all(runs.slice(1, -1).map((run) => run.cancel()));
    await work([Sync]);

    await runs.at(-1).wait("20s");
    assert.deepEqual(ran, [0, 99]);
    await untilTidy(redis);
  });

  it("drops a job that expires while it waits", async () => {
    const ran = [];
    const Sync = defineJob("Sync", (n) => (ran.push(n), sleep(1500)), { limit: { concurrency: 1 } });
    await work([Sync]);
    await Sync.performAsync(0);
    const late = Sync.set({ expiresIn: "1s" }).dispatch(1);

    await assert.rejects(late.wait(), { name: "JobExpiredError" });
    assert.deepEqual(ran, [0]);
    await untilTidy(redis);
  });

  it("keeps a unique job's lock while it waits", async () => {
    const Sync = defineJob("Sync", () => {}, { limit: { rate: "1/h" }, unique: { for: "1h", until: "start" } });
    await Sync.performBulk([[0], [1]]);
    await work([Sync]);
    await eventually(() => redis.client.get("stat:processed"));
    await untilWaiting(redis, 1);

    assert.equal(await Sync.performAsync(1), null);
  });

  it("keeps the permit of a job that waits for a child", async () => {
    const events = [];
    const Child = defineJob("Child", () => sleep(20));
    const perform = async (n) => {
      events.push(`begin ${n}`);
      await Child.dispatch().wait();
      events.push(`end ${n}`);
    };
    const Parent = defineJob("Parent", perform, { limit: { concurrency: 1 } });
    await work([Parent, Child], { concurrency: 1 });

    await Parent.dispatchBulk([[0], [1]]).wait();
    assert.deepEqual(events, ["begin 0", "end 0", "begin 1", "end 1"]);
  });

  it("refuses a child that could wait for ever for its parent's permit", async () => {
    const limit = { concurrency: 1, key: (site) => site };
    const Crawl = defineJob("Crawl", (site, next) => (next ? Crawl.dispatch(next).wait() : site), { limit, retry: 0 });
    await work([Crawl]);

    assert.equal(await Crawl.dispatch("a", "b").wait(), "b");
    await assert.rejects(Crawl.dispatch("a", "a").wait(), /Crawl cannot dispatch Crawl.*Make the parent a Workflow/);
  });

  it("lets a workflow wait for children under its own limit, since it leaves to wait", async () => {
    const limit = { name: "crm", concurrency: 1 };
    const Child = defineJob("Child", (n) => n + 1, { limit });
    class Flow extends Workflow("Flow", { limit }) {
      async perform() {
        return Child.dispatch(await Child.dispatch(1).wait()).wait();
      }
    }
    await work([Flow, Child]);

    assert.equal(await Flow.dispatch().wait(), 3);
    await untilTidy(redis);
  });

  it("has its waiting jobs deleted with their queue, and their waiters told", async () => {
    const Sync = defineJob("Sync", () => {}, { limit: { rate: "1/h" } });
    await work([Sync]);
    await Sync.dispatch().wait();
    await Sync.performBulk(range(1200).map(() => []));
    const last = await Sync.dispatch();
    await untilWaiting(redis, 1201);

    assert.equal(await new Queue().clear(), 1201);
    await assert.rejects(last.wait(), { name: "JobDeletedError" });
    assert.equal(await waiting(redis), 0);
    await untilTidy(redis);
  });

  it("applies to an Active Job from Rails, by its plain arguments", async () => {
    const ran = [];
    const Welcome = defineJob("WelcomeJob", (id) => void ran.push(id), { limit: { rate: "1/h", key: (id) => id } });
    await runRuby(
      redis,
      `[1, 1, 2].each do |id|
        data = { "job_class" => "WelcomeJob", "job_id" => SecureRandom.uuid, "queue_name" => "default", "arguments" => [id] }
        Sidekiq::Client.push("class" => "ActiveJob::QueueAdapters::SidekiqAdapter::JobWrapper", "wrapped" => "WelcomeJob", "args" => [data])
      end; nil`,
    );
    await work([Welcome]);

    await eventually(() => assert.deepEqual(new Set(ran), new Set([1, 2])));
    await untilWaiting(redis, 1);
  });

  it("hands its waiting jobs to Ruby when the class has moved there", async () => {
    const Moved = defineJob("Moved", () => {}, { limit: { rate: "1/s" } });
    await Moved.performBulk(range(6).map(() => []));
    const before = await work([Moved]);
    await eventually(() => redis.client.get("stat:processed"));
    await before.stop();
    const left = await waiting(redis);

    await forgetPastWorkers(redis);
    const sidekiq = await startSidekiq(redis, { file: fixture("limits/moved.rb") });
    await eventually(() => redis.client.sCard("processes"));
    await work([defineJob("Other", () => {})]);
    await sidekiq.waitForLogs({ msg: "done" }, left);
    await untilTidy(redis);
  });
});
