import assert from "node:assert/strict";
import { eventually } from "../support/eventually.js";
import { fixture } from "../support/files.js";
import { startRedis, useRedis } from "../support/redis.js";
import { runCli, startWorker } from "../support/worker.js";

const JOBS = ["-r", fixture("results/jobs.js")];

describe("ts-sidekiq push", () => {
  const redis = useRedis({ configure: false });

  it("enqueues the arguments as they were typed, and prints the jid", async () => {
    const args = '[393087288629462191,1.0,2.5,-3,"1.0",{"a":[]}]';
    const { code, stdout } = await runCli(redis, ["push", "Billing::Charge", args, "-q", "low"]);
    const text = await redis.client.lIndex("queue:low", 0);
    assert.deepEqual([code, stdout], [0, `${JSON.parse(text).jid}\n`]);
    assert.ok(text.includes(`"args":${args}`), text);
  });

  it("schedules", async () => {
    await runCli(redis, ["push", "Later", "--in", "5m"]);
    const [{ score }] = await redis.client.zRangeWithScores("schedule", 0, 0);
    assert.ok(Math.abs(score - Date.now() / 1000 - 300) < 60);
  });

  it("waits for the result, or the error", async () => {
    await startWorker(redis, JOBS);
    const [done, failed, late] = await Promise.all([
      runCli(redis, ["push", "Echo", "[[9007199254740993]]", "--wait"]),
      runCli(redis, ["push", "Refuse", "--wait"]),
      runCli(redis, ["push", "Echo", "-q", "unserved", "--wait", "--timeout", "50ms"]),
    ]);
    assert.deepEqual([done.code, done.stdout, failed.code, late.code], [0, "[9007199254740993]\n", 1, 1]);
    assert.match(failed.stderr, /gave no result\. FatalJobError: not today/);
    assert.match(late.stderr, /serves "unserved"/);
  });

  it("refuses arguments that are not a JSON array, and pushes nothing", async () => {
    for (const args of ["{oops", '{"id":1}', "[1e999]"]) {
      const { code, stderr } = await runCli(redis, ["push", "Echo", args]);
      assert.equal(code, 1);
      assert.match(stderr, /^ts-sidekiq: (Cannot read the arguments.*JSON array|.*args\[0\] is Infinity).*\n$/);
    }
    assert.equal(await redis.client.dbSize(), 0);
  });
});

describe("ts-sidekiq run", () => {
  const run = (...args) => runCli({ url: process.env.REDIS_URL }, ["run", ...JOBS, ...args]);

  it("prints the result alone on stdout, with no Redis", async () => {
    const { code, stdout, stderr } = await run("Echo", '[{"id":1}]');
    assert.deepEqual([code, stdout], [0, '{"id":1}\n']);
    assert.match(stderr, /"msg":"done"/);
  });

  it("runs a workflow's steps and sleeps", async () => {
    const { stdout, stderr } = await run("Nap");
    assert.equal(stdout, "Map(1) { 'rested' => true }\n");
    assert.doesNotMatch(stderr, /Warning/);
  });

  it("runs the children that are dispatched, at any depth, with no Redis", async () => {
    const [family, doomed] = await Promise.all([run("Family"), run("Doomed", "[1]")]);
    assert.deepEqual([family.code, family.stdout, doomed.code], [0, '[4,"cancelled"]\n', 1]);
    assert.match(family.stderr, /"class":"Echo".*"msg":"done"/);
    assert.match(doomed.stderr, /step 2 of 2, Refuse: FatalJobError: not today/);
  });

  it("leaves to the workers what is only pushed, is not due, or is not exported", async () => {
    const redis = await startRedis();
    const ran = runCli(redis, ["run", ...JOBS, "Mixed"]);
    await eventually(async () => (await redis.client.exists(["queue:default", "queue:children"])) === 2);
    await startWorker(redis, ["-r", fixture("workflow/jobs.js"), "-q", "children"]);
    assert.deepEqual([(await ran).stdout, await redis.client.zCard("schedule")], ["9\n", 1]);
  });

  it("fails with the job, or for a name that is not exported", async () => {
    const [failed, unknown] = await Promise.all([run("Refuse"), run("Ecko")]);
    assert.deepEqual([failed.code, failed.stdout, unknown.code], [1, "", 1]);
    assert.match(failed.stderr, /not today/);
    assert.match(unknown.stderr, /named "Ecko"\. Did you mean "?Echo/);
  });
});
