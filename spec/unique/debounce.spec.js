import assert from "node:assert/strict";
import { currentJob, defineJob, float, remoteJob, withLogContext } from "ts-sidekiq";
import { ScheduledSet } from "ts-sidekiq/api";
import { eventually } from "../support/eventually.js";
import { useRedis } from "../support/redis.js";
import { runRuby } from "../support/ruby.js";
import { configureForTest, entries, gate, makeDue, serve } from "../support/server.js";

const byUser = { for: "1h", key: (user) => user };
const echo = (options = { debounce: byUser }) => defineJob("Notify", (...args) => args, options);

describe("a debounced job", () => {
  const redis = useRedis();
  const scheduled = () => entries(redis, "schedule");

  it("runs once for each key, with the last arguments, after the quiet period", async () => {
    const runs = [];
    const debounce = { for: "300ms", key: (user) => user };
    const Notify = defineJob("Notify", (...args) => runs.push({ args, at: Date.now() }), { debounce });
    await serve({ jobs: [Notify] });
    const pushedAt = Date.now();
    const jids = await Notify.performBulk([
      ["ann", 1],
      ["bob", 2],
      ["ann", 3],
      ["ann", 4],
    ]);
    await eventually(() => runs.length === 2);
    assert.deepEqual(runs.map(({ args }) => String(args)).toSorted(), ["ann,4", "bob,2"]);
    assert.ok(runs.every(({ at }) => at >= pushedAt + 300));
    assert.deepEqual(jids, [jids[0], jids[1], jids[0], jids[0]]);
    assert.deepEqual(await scheduled(), []);
  });

  it("without a key, merges only pushes with the same arguments", async () => {
    await echo({ debounce: "1h" }).performBulk([[1], [2], [1]]);
    assert.deepEqual(
      (await scheduled()).map(({ job }) => job.args[0]).toSorted((a, b) => a - b),
      [1, 2],
    );
  });

  it("is put off by each push, but not past maxWait", async () => {
    const Notify = echo({ debounce: { ...byUser, maxWait: "2h" } });
    await Notify.performAsync("ann");
    const [{ score }] = await scheduled();
    await eventually(async () => (await Notify.performAsync("ann")) && (await scheduled())[0].score > score);
    await Notify.performIn("5h", "ann");
    assert.deepEqual(
      (await scheduled()).map((entry) => Math.round(entry.score - score)),
      [3_600],
    );
    assert.ok((await redis.client.ttl((await redis.client.keys("ts-sidekiq:debounce:*"))[0])) > 7_100);
  });

  it("keeps the first push's jid and log context, and the last one's exact arguments and options", async () => {
    const Notify = remoteJob("Notify", { debounce: byUser });
    const jid = await withLogContext({ request_id: "first", user: "%1" }, () => Notify.performAsync("ann"));
    configureForTest({ clientMiddleware: [(job, next) => job.args.push({ jid: job.jid }) && next()] });
    await Notify.set({ queue: "low" }).performAsync("ann", 2n ** 60n, float(1), [], "%0 é");
    const [{ job, text }] = await scheduled();
    assert.deepEqual([job.jid, job.request_id, job.log_context, job.queue], [jid, "first", { user: "%1" }, "low"]);
    assert.match(text, /"args":\["ann",1152921504606846976,1\.0,\[\],"%0 é",\{"jid"/);
    assert.notEqual(job.args.at(-1).jid, jid);
    assert.deepEqual(await runRuby(redis, "Sidekiq::ScheduledSet.new.map(&:jid)"), [jid]);
  });

  it("begins a new burst while it is running", async () => {
    const [started, finish, runs] = [gate(), gate(), []];
    const perform = (_, version) => {
      runs.push([currentJob().jid, version]);
      started.resolve();
      return finish;
    };
    const Notify = defineJob("Notify", perform, { debounce: byUser });
    await serve({ jobs: [Notify] });
    const first = await Notify.performAsync("ann", 1);
    await makeDue(redis, "schedule");
    await started;
    const second = await Notify.performAsync("ann", 2);
    finish.resolve();
    await eventually(async () => (await redis.client.get("stat:processed")) === "1");
    await Notify.performAsync("ann", 3);
    await makeDue(redis, "schedule");
    await eventually(() => runs.length === 2);
    assert.deepEqual(runs, [
      [first, 1],
      [second, 3],
    ]);
    assert.notEqual(first, second);
  });

  it("begins a new burst after it is deleted or cancelled", async () => {
    const Notify = echo();
    const deleted = await Notify.dispatch("ann", 1);
    await (await new ScheduledSet().findJob(deleted.jid)).delete();
    await assert.rejects(deleted.wait(), { name: "JobDeletedError" });
    await (await Notify.dispatch("ann", 2)).cancel();
    const last = await Notify.dispatch("ann", 3);
    await makeDue(redis, "schedule");
    await serve({ jobs: [Notify] });
    assert.deepEqual(await last.wait(), ["ann", 3]);
  });

  it("gives every dispatch in a burst the one result, however the others were pushed", async () => {
    const Notify = echo();
    await Notify.performAsync("ann", 1);
    const runs = [await Notify.dispatch("ann", 2), await Notify.dispatch("ann", 3), await Notify.dispatch("bob", 1)];
    const results = Promise.all(runs.map((run) => run.wait()));
    await Notify.performBulk([
      ["ann", 4],
      ["ann", 5],
      ["bob", 2],
    ]);
    const [{ score }] = (await scheduled()).filter(({ job }) => job.args[0] === "ann");
    assert.deepEqual(await runs[0].status(), { state: "scheduled", dueAt: new Date(score * 1000) });
    await makeDue(redis, "schedule");
    await serve({ jobs: [Notify] });
    assert.deepEqual(await results, [
      ["ann", 5],
      ["ann", 5],
      ["bob", 2],
    ]);
  });

  it("searches nothing in a full schedule", async () => {
    const Notify = echo();
    await Notify.performBulk(Array.from({ length: 2_000 }, (_, user) => [user]));
    await redis.client.configResetStat();
    await Notify.performAsync(1_000);
    const commands = [...(await redis.client.info("commandstats")).matchAll(/cmdstat_(z\w+):calls=(\d+)/g)];
    assert.deepEqual(commands.map(([, name, calls]) => `${name} ${calls}`).toSorted(), [
      "zadd 1",
      "zrem 1",
      "zscore 1",
    ]);
  });

  it("is pushed at once with debounce: false", async () => {
    await echo().set({ debounce: false }).performAsync("ann");
    assert.equal(await redis.client.lLen("queue:default"), 1);
  });

  it("refuses bad options where it is defined", () => {
    assert.throws(() => echo({ debounce: 30 }), /"debounce" must be a duration/);
    assert.throws(() => echo({ debounce: { for: "1m", maxWait: "1s" } }), /at least as long/);
    assert.throws(() => echo().set({ unique: { for: "1m" } }), /cannot be combined/);
  });
});
