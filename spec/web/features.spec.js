// What the other features keep, as the API gives it and the pages draw it.
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { cron, defineJob, FatalJobError, interaction, IterableJob, reportProgress, Workflow } from "ts-sidekiq";
import {
  CronSchedules,
  DeadSet,
  Interactions,
  Iterations,
  Metrics,
  Queue,
  Runs,
  ScheduledSet,
  Workflows,
} from "ts-sidekiq/api";
import { addTo } from "../api/fixtures.js";
import { eventually } from "../support/eventually.js";
import { useRedis } from "../support/redis.js";
import { serve } from "../support/server.js";
import { linksOf, serveDashboard } from "./support.js";

describe("features in the API and the dashboard", () => {
  const redis = useRedis();
  const shows = (web, page, words) => eventually(async () => assert.match(await web.read(page), words));

  it("tells a waiter that its job was deleted, cleared or killed", async () => {
    const Idle = defineJob("Idle", () => {});
    const [deleted, cleared, killed] = await Idle.dispatchBulk([[], [], []]);
    await (await new Queue().findJob(deleted.jid)).delete();
    await addTo(redis, "schedule", [await redis.client.lPop("queue:default")]);
    await Promise.all([new Queue().clear(), new ScheduledSet().killAll()]);
    for (const run of [deleted, cleared]) await assert.rejects(run.wait("20s"), { name: "JobDeletedError" });
    await assert.rejects(killed.wait("20s"), { name: "JobKilledError" });
  });

  it("shows a job's progress, and then its result", async () => {
    let finish;
    const Count = defineJob("Count", () => {
      reportProgress({ page: 2 });
      return new Promise((resolve) => (finish = resolve));
    });
    await serve({ jobs: [Count] });
    const [web, run] = [await serveDashboard(), await Count.dispatch()];
    await shows(web, `search?q=${run.jid}`, /Count running .* Progress \{ page: 2 \}/);
    finish({ total: 7n, at: new Date(0) });
    await shows(web, `job?jid=${run.jid}`, /Count done .* Result \{ total: 7n, at: 1970-01-01T00:00:00.000Z \}/);
    assert.deepEqual((await new Runs().get(run.jid)).value, { total: 7n, at: new Date(0) });
  });

  it("resumes a failed workflow from its failed step, and cancels a sleeping one", async () => {
    const calls = [];
    const Flaky = defineJob("Flaky", () => {
      if (calls.push("flaky") === 2) throw new FatalJobError("not yet");
    });
    class Ingest extends Workflow("Ingest") {
      async perform() {
        await this.step("fetch", () => calls.push("fetch"));
        await Flaky.dispatch().wait();
        await this.sleep("1h");
      }
    }
    await serve({ jobs: [Flaky, Ingest] });
    const [web, { jid }] = [await serveDashboard(), await Ingest.dispatch()];
    await shows(
      web,
      `search?q=${jid}`,
      /Ingest failed .* Resume .* fetch step 1 done .* Flaky child FatalJobError: not yet failed/,
    );
    assert.match(await web.read("workflows?state=failed"), new RegExp(`Ingest ${jid} failed`));

    await web.post({ do: "resume", jid });
    await shows(web, `workflow?jid=${jid}`, /Flaky child done .* sleep ends in/);
    assert.deepEqual(calls, ["fetch", "flaky", "flaky"]);
    assert.equal((await web.post({ do: "resume", jid })).status, 409);
    await web.post({ do: "cancel", jid, confirmed: "yes" });
    assert.equal((await new Workflows().get(jid)).state, "cancelled");
  });

  it("draws an interaction's tasks as a tree, and follows a task that is moved by hand", async () => {
    const Child = defineJob("Child", () => Promise.reject(new Error("no luck")), { retry: 0 });
    const Parent = defineJob("Parent", () => Child.performAsync());
    const server = await serve({ jobs: [Parent, Child] });
    const jid = await interaction("checkOut", { user: "ann" }, () => Parent.performAsync());
    const web = await serveDashboard();
    await shows(web, "interactions?tasks=dead", /checkOut .* ann done 1 of 2 done 1 dead/);
    const { id, key } = await new Interactions().find(jid);
    assert.ok(linksOf((await web.get(`search?q=${id}`)).body).includes(`interaction?key=${key}`));
    assert.match(
      await web.read(`interaction?key=${key}`),
      /Parent default done .* Child default · Error: no luck dead/,
    );
    assert.match(await web.read(`job?jid=${jid}`), /Parent done .* Interaction checkOut/);
    assert.match(await web.read("interactions?view=durations"), /checkOut 1 0/);

    await server.stop();
    await new DeadSet().retryAll();
    assert.equal((await new Interactions().find(key)).tasks.queued, 1);
  });

  it("charts each class's runs", async () => {
    const Quick = defineJob("Quick", (fails) => assert.ok(!fails), { retry: false });
    const server = await serve({ jobs: [Quick] });
    await Promise.allSettled([false, false, true].map((fails) => Quick.dispatch(fails).wait()));
    await server.stop();
    for (const minutes of [60, 4_320]) {
      const [{ name, totals }] = (await new Metrics().topJobs({ minutes })).jobs;
      assert.deepEqual([name, totals.processed, totals.failed], ["Quick", 3, 1]);
    }
    assert.equal(
      (await new Metrics().histogram("Quick")).reduce((sum, { count }) => sum + count, 0),
      2,
    );
    assert.match(
      await (await serveDashboard()).read("metric?name=Quick"),
      /Runs 3 Failed 1 33.3% .* Run times .* under/,
    );
  });

  it("shows the jobs that a limit holds back, and clears them with their queue", async () => {
    const Slow = defineJob("Slow", () => {}, { limit: { rate: "1/h", key: () => "acme" } });
    await serve({ jobs: [Slow] });
    const runs = await Slow.dispatchBulk([[], [], []]);
    const web = await serveDashboard();
    await shows(web, "queue?name=default", /2 jobs held by limits .* Slow acme 2 0 in/);
    assert.deepEqual([await new Queue().clear(), (await new Queue().summary()).waiting], [2, 0]);
    await assert.rejects(runs[2].wait("20s"), { name: "JobDeletedError" });
  });

  it("lists a cron schedule, and runs it now", async () => {
    const ran = [];
    const Sweep = defineJob("Sweep", (what) => void ran.push(what));
    await serve({ jobs: [Sweep, cron("0 3 29 2 * Europe/Paris", Sweep, "all")] });
    const web = await serveDashboard();
    await shows(web, "cron", /Sweep\("all"\) 0 3 29 2 \* Europe\/Paris default – in /);
    assert.equal((await web.post({ do: "run-now", schedule: (await new CronSchedules().all())[0].id })).status, 303);
    await eventually(() => assert.deepEqual(ran, ["all"]));
    assert.equal((await web.post({ do: "run-now", schedule: "gone" })).status, 409);
  });

  it("shows how far an iterable job has come, and cancels it", async () => {
    let isCancelled = false;
    class Endless extends IterableJob("Endless") {
      total = () => 1_000_000;
      eachIteration = () => sleep(20);
      onCancel = () => void (isCancelled = true);
      *items() {
        for (let item = 0; ; item++) yield [item, item];
      }
    }
    await serve({ jobs: [Endless] });
    const [web, jid] = [await serveDashboard(), await Endless.performAsync()];
    await shows(web, `job?jid=${jid}`, /Iteration \d+ of 1,000,000/);
    assert.equal((await new Iterations().get(jid)).total, 1_000_000);
    await web.post({ do: "cancel-iteration", jid, confirmed: "yes" });
    await eventually(() => isCancelled);
  });
});
