import assert from "node:assert/strict";
import { defineJob, push, remoteJob } from "ts-sidekiq";
import { newHealthPort } from "../faults/fleet.js";
import { eventually } from "../support/eventually.js";
import { fixture, ROOT } from "../support/files.js";
import { HOST } from "../support/port.js";
import { runProcess } from "../support/process.js";
import { startProxy } from "../support/proxy.js";
import { useRedis } from "../support/redis.js";
import { gate, pushRaw, serve } from "../support/server.js";
import { startWorker } from "../support/worker.js";

describe("/metrics", () => {
  const redis = useRedis();

  /** Each sample's value, by its name and labels as they are written. */
  async function scrape(health) {
    const { status, text } = await health.get("/metrics");
    assert.equal(status, 200, text);
    const lines = text.split("\n").filter((line) => line !== "" && !line.startsWith("#"));
    const samples = new Map(
      lines.map((line) => [line.slice(0, line.lastIndexOf(" ")), Number(line.split(" ").at(-1))]),
    );
    assert.equal(samples.size, lines.length, "no series is written twice");
    return samples;
  }

  const shows = (health, expected) =>
    eventually(async () => {
      const samples = await scrape(health);
      assert.deepEqual(Object.fromEntries(Object.keys(expected).map((name) => [name, samples.get(name)])), expected);
      return samples;
    });

  async function open(jobs, options) {
    const health = await newHealthPort();
    await serve({ jobs, healthPort: health.port, healthHost: HOST, ...options });
    return health;
  }

  it("counts a worker's capsules with it, as its health does", async () => {
    const go = gate();
    const Sync = defineJob("Sync", (waits) => waits && go);
    const health = await open([Sync], { concurrency: 3, capsules: { serial: { queues: ["ledger"], concurrency: 1 } } });
    await Promise.all([Sync.performAsync(false), Sync.set({ queue: "ledger" }).performBulk([[false], [true]])]);
    await shows(health, {
      'sidekiq_jobs_total{queue="default",class="Sync",outcome="done"}': 1,
      'sidekiq_jobs_total{queue="ledger",class="Sync",outcome="done"}': 1,
      sidekiq_jobs_running: 1,
      sidekiq_concurrency: 4,
    });
    assert.match((await health.get("/ready")).text, /"busy":1,.*"concurrency":4/);
    go.resolve();
  });

  it("counts outcomes and durations", async () => {
    const go = gate();
    const Sync = defineJob("Sync", (how) => (how === "fail" ? assert.fail() : how === "wait" && go));
    const health = await open([Sync]);
    await Promise.all([Sync.performBulk([[1], [2], ["fail"], ["wait"]]), Sync.set({ retry: 0 }).performAsync("fail")]);
    await Promise.all(["A", "B"].map((name) => push({ class: name, args: [] })));

    await shows(health, {
      'sidekiq_jobs_total{queue="default",class="Sync",outcome="done"}': 2,
      'sidekiq_jobs_total{queue="default",class="Sync",outcome="retry"}': 1,
      'sidekiq_jobs_total{queue="default",class="Sync",outcome="dead"}': 1,
      'sidekiq_jobs_total{queue="default",class="(unknown)",outcome="retry"}': 2,
      'sidekiq_job_duration_seconds_count{queue="default",class="Sync"}': 4,
      'sidekiq_job_duration_seconds_bucket{le="3600",queue="default",class="Sync"}': 4,
      'sidekiq_job_wait_seconds_count{queue="default",class="Sync"}': 4,
      'sidekiq_set_size{set="retry"}': 3,
      'sidekiq_set_size{set="dead"}': 1,
      sidekiq_jobs_running: 1,
      sidekiq_concurrency: 10,
    });
    go.resolve();
  });

  it("gives every queue's size and latency, and the jobs that wait for a limit", async () => {
    const Sync = defineJob("Sync", () => {}, { limit: { rate: "1/h" } });
    await Sync.performBulk([[], [], []]);
    await pushRaw(redis, { enqueued_at: Date.now() - 60_000 }, "ruby");
    await pushRaw(redis, "{oops", 'odd"\\\nname');

    const samples = await shows(await open([Sync]), {
      'sidekiq_queue_size{queue="ruby"}': 1,
      'sidekiq_queue_size{queue="odd\\"\\\\\\nname"}': 1,
      'sidekiq_queue_latency_seconds{queue="default"}': 0,
      'sidekiq_limit_waiting{limit="Sync",queue="default"}': 2,
      'sidekiq_jobs_total{queue="default",class="Sync",outcome="done"}': 1,
      'sidekiq_jobs_total{queue="default",class="Sync",outcome="parked"}': undefined,
      sidekiq_redis_up: 1,
    });
    const latency = samples.get('sidekiq_queue_latency_seconds{queue="ruby"}');
    assert(latency >= 60 && latency < 120);
  });

  it("still gives the worker's own while Redis is silent", async () => {
    const proxy = await startProxy(redis);
    const health = await open([defineJob("Sync", () => {})], { redis: { url: proxy.url } });
    proxy.swallow();
    await shows(health, { sidekiq_redis_up: 0, sidekiq_concurrency: 10, 'sidekiq_set_size{set="retry"}': undefined });
    proxy.heal();
    proxy.cut();
    await shows(health, { sidekiq_redis_up: 1 });
  });

  it("adds up a supervisor's workers, reads Redis once, and does not fall when a worker is replaced", async () => {
    const health = await newHealthPort();
    const supervisor = await startWorker(redis, [
      "-r",
      fixture("telemetry/jobs.js"),
      "--processes",
      "2",
      "-c",
      "3",
      ...health.flags,
    ]);
    const pushSome = () => remoteJob("Fine").performBulk(Array.from({ length: 300 }, () => []));
    const totals = (count) => ({
      'sidekiq_jobs_total{queue="default",class="Fine",outcome="done"}': count,
      'sidekiq_job_duration_seconds_bucket{le="+Inf",queue="default",class="Fine"}': count,
      'sidekiq_queue_size{queue="ruby"}': 1,
      sidekiq_concurrency: 6,
    });
    await pushRaw(redis, {}, "ruby");
    await pushSome();
    await shows(health, totals(300));

    const { pid } = await supervisor.waitForLog({ msg: "done" });
    process.kill(pid, "SIGKILL");
    await supervisor.waitForLogs(({ msg, pid: own }) => msg === "ready" && own !== supervisor.pid, 3);
    await pushSome();
    await shows(health, totals(600));
  });

  it("loads neither library in a worker without a health port or tracing", async () => {
    const script = `
      import { createRequire } from "node:module";
      import { close, defineJob } from "ts-sidekiq";
      import { startServer } from "ts-sidekiq/server";
      const Job = defineJob("Job", () => {});
      const server = await startServer({ jobs: [Job] });
      await Job.dispatch().wait();
      await server.stop();
      await close();
      const loaded = Object.keys(createRequire(process.cwd() + "/").cache);
      console.log(JSON.stringify({ some: loaded.length > 0, telemetry: loaded.filter((path) => /prom-client|@opentelemetry/.test(path)) }));`;
    const { logs, output } = await runProcess(process.execPath, ["--input-type=module", "-e", script], {
      cwd: ROOT,
      env: { REDIS_URL: redis.url },
    });
    assert.deepEqual(
      logs.find((line) => "some" in line),
      { some: true, telemetry: [] },
      output,
    );
  });
});
