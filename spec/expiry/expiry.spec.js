import assert from "node:assert/strict";
import { currentJob, defineJob, JobExpiredError, remoteJob } from "ts-sidekiq";
import { ScheduledSet } from "ts-sidekiq/api";
import { eventually } from "../support/eventually.js";
import { useRedis } from "../support/redis.js";
import { captureLogs, entries, gate, makeDue, pushRaw, serve, waitForEntries } from "../support/server.js";

const AN_HOUR_AGO = () => Date.now() / 1000 - 3_600;

describe("expiresIn", () => {
  const redis = useRedis();

  /** Moves a waiting job's deadline into the past. */
  async function age() {
    const job = JSON.parse(await redis.client.lIndex("queue:default", 0));
    await redis.client.lSet("queue:default", 0, JSON.stringify({ ...job, expires_at: AN_HOUR_AGO() }));
  }

  it("drops a job that has not started in time, with a log line, and tells its waiter", async () => {
    const logs = captureLogs("warn");
    const ran = [];
    const Late = defineJob("Late", (name) => ran.push(name), { expiresIn: "1h" });
    const late = await Late.dispatch("late");
    await age();
    await serve({ jobs: [Late] });
    await assert.rejects(late.wait(), JobExpiredError);
    await Late.dispatch("in time").wait();
    assert.deepEqual(ran, ["in time"]);
    assert.deepEqual(
      logs.map(({ msg, jid }) => [msg, jid]),
      [["expired", late.jid]],
    );
    assert.deepEqual(await redis.client.keys("ts-sidekiq:grace:*"), []);
    assert.equal(await redis.client.exists(["retry", "dead", "stat:failed"]), 0);
  });

  it("counts from when the job is due", async () => {
    const Late = defineJob("Late", () => {}, { expiresIn: "1m" });
    await Late.performIn("1h");
    await Late.set({ debounce: "2h" }).performAsync();
    const margins = (await entries(redis, "schedule")).map(({ job, score }) =>
      Math.round((job.expires_at - score) / 60),
    );
    assert.deepEqual(margins, [1, 1]);
  });

  it("moves with a job that is put off by hand, and no further", async () => {
    const Late = defineJob("Late", (name) => name, { expiresIn: "1m" });
    const runs = [await Late.dispatchIn("1h", "put off"), await Late.dispatchIn("1h", "still late")];
    // As if both had been due an hour ago, with no worker to take them.
    for (const { job, text } of await entries(redis, "schedule")) {
      const value = JSON.stringify({ ...job, expires_at: AN_HOUR_AGO() + 60 });
      await redis.client.multi().zRem("schedule", text).zAdd("schedule", { score: AN_HOUR_AGO(), value }).exec();
    }
    const [first, second] = await Promise.all(runs.map(({ jid }) => new ScheduledSet().findJob(jid)));
    for (const entry of [first, second]) await entry.reschedule(new Date(Date.now() - 1_800_000));
    await first.reschedule(new Date());

    await serve({ jobs: [Late] });
    assert.equal(await runs[0].wait(), "put off");
    await assert.rejects(runs[1].wait(), JobExpiredError);
    assert.deepEqual(await redis.client.keys("ts-sidekiq:grace:*"), []);
  });

  it("holds for a job from Ruby, which has no deadline in its payload", async () => {
    const ran = gate();
    await pushRaw(redis, { args: ["old"], jid: "a", enqueued_at: AN_HOUR_AGO() });
    await pushRaw(redis, { args: ["fresh"], jid: "b", enqueued_at: Date.now() });
    await serve({ jobs: [defineJob("Probe", ran.resolve, { expiresIn: "10m" })], concurrency: 1 });
    assert.equal(await ran, "fresh");
  });

  it("lets a job that has started be retried", async () => {
    const Flaky = defineJob("Flaky", () => assert.equal(currentJob().attempt, 2), { expiresIn: "1h" });
    const run = await Flaky.dispatch();
    const server = await serve({ jobs: [Flaky] });
    const [{ job }] = await waitForEntries(redis, "retry", 1);
    await server.stop();
    await redis.client.del("retry");
    await redis.client.zAdd("retry", { score: 1, value: JSON.stringify({ ...job, expires_at: AN_HOUR_AGO() }) });
    await makeDue(redis, "retry");
    await serve({ jobs: [Flaky] });
    await run.wait();
  });

  it("lets a job that a shutdown put back run again", async () => {
    let runs = 0;
    const Long = defineJob("Long", () => (++runs === 1 ? gate() : "finished"), { expiresIn: "1h" });
    const server = await serve({ jobs: [Long], timeout: "50ms" });
    const run = await Long.dispatch();
    await eventually(() => runs);
    await server.stop();
    await age();
    await serve({ jobs: [Long] });
    assert.equal(await run.wait(), "finished");
  });

  it("is refused for a remote job, and when it is not a duration", () => {
    assert.throws(() => remoteJob("Charge", { expiresIn: "1h" }), /Charge runs elsewhere/);
    assert.throws(() => defineJob("Late", () => {}, { expiresIn: 60 }), /"expiresIn" must be a duration/);
  });
});
