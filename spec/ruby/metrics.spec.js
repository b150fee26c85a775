import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { Client, defineJob, push } from "ts-sidekiq";
import { startServer } from "ts-sidekiq/server";
import { addMetrics, readHistograms, readMetrics } from "#lib/redis/ruby/metrics.js";
import { MOST_CLASSES } from "#lib/ruby/metrics.js";
import { eventually } from "../support/eventually.js";
import { useRedis } from "../support/redis.js";
import { renderPages, runRuby, sidekiqVersion } from "../support/ruby.js";

const Nap = defineJob("Nap", (ms) => (ms < 0 ? Promise.reject(new Error("no")) : sleep(ms)), { retry: false });
const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);

describe("Sidekiq's metrics", () => {
  const redis = useRedis();
  const connection = () => new Client({ redis: { url: redis.url } }).connection;

  async function drain(count) {
    const server = await startServer({ jobs: [Nap], concurrency: 100 });
    await eventually(async () => Number(await redis.client.get("stat:processed")) === count).finally(() =>
      server.stop(),
    );
  }

  async function tallies(period) {
    return (await readMetrics(connection(), period, 3)).flatMap(({ classes }) => [...classes]);
  }

  it("are kept under Sidekiq 8's keys, for as long as it keeps them", async () => {
    const metrics = { processed: 70_001, failed: 1, ms: 12.4, histogram: [70_000] };
    const time = new Date("2031-02-04T08:03:59Z");
    await addMetrics(connection(), new Map([["A::B", metrics]]), time);

    const hours = async (key) => Math.round((await redis.client.ttl(key)) / 3600);
    assert.deepEqual(await Promise.all(["j|310204|8:03", "j|310204|8:0", "h|A::B-4-8:3"].map(hours)), [8, 72, 8]);
    assert.deepEqual(
      { ...(await redis.client.hGetAll("j|310204|8:03")) },
      { "A::B|p": "70001", "A::B|f": "1", "A::B|ms": "12" },
    );
    const [histogram] = await readHistograms(connection(), "A::B", 1, time.getTime());
    assert.deepEqual([histogram.length, histogram[0]], [26, 65_535]);
  });

  it("count every run, and time those that succeed", async () => {
    await Nap.performBulk([[0], [35], [-1]]);
    await drain(3);
    for (const period of ["minute", "ten minutes"]) {
      const all = (await tallies(period)).map(([, tally]) => tally);
      assert.deepEqual([sum(all.map((one) => one.processed)), sum(all.map((one) => one.failed))], [3, 1]);
      assert.ok(sum(all.map((one) => one.ms)) >= 30);
    }
    assert.equal(sum((await readHistograms(connection(), "Nap", 3)).flat()), 2);
  });

  it("lump the names past the limit together", async () => {
    const count = MOST_CLASSES + 50;
    await Promise.all(Array.from({ length: count }, (_, index) => push({ class: `No|${index}`, args: [] })));
    await drain(count);
    const all = await tallies("ten minutes");
    assert.equal(sum(all.map(([, { failed }]) => failed)), count);
    assert.ok(all.every(([name]) => /^No_\d+$|^\(others\)$/.test(name)));
  });

  it("show on Sidekiq 8's Metrics page", async function () {
    if (Number.parseInt(await sidekiqVersion(redis)) < 8) this.skip();
    await Nap.performBulk([[0], [-1]]);
    await drain(2);
    const query =
      'require "sidekiq/metrics/query"; Sidekiq::Metrics::Query.new.for_job("Nap").job_results["Nap"].totals';
    const { p, f } = await runRuby(redis, query);
    assert.deepEqual([p, f], [2, 1]);
    for (const { status, body } of Object.values(await renderPages(redis, ["/metrics", "/metrics/Nap"])))
      assert.deepEqual([status, body.includes("Nap")], [200, true]);
  });
});
