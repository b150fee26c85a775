import assert from "node:assert/strict";
import { push } from "ts-sidekiq";
import { VERSION } from "#lib/base/version.js";
import { eventually } from "../support/eventually.js";
import { fixture } from "../support/files.js";
import { freePort } from "../support/port.js";
import { useRedis } from "../support/redis.js";
import { withRubyFile } from "../support/ruby-file.js";
import { startSidekiq } from "../support/ruby.js";
import { pushRaw } from "../support/server.js";
import { runCli, startWorker } from "../support/worker.js";

const JOBS = fixture("rails/jobs.js");

describe("ts-sidekiq doctor", () => {
  const redis = useRedis();
  const doctor = (...flags) => runCli(redis, ["doctor", ...flags]);

  async function findings(...flags) {
    const { code, stdout } = await doctor("--json", ...flags);
    const found = JSON.parse(stdout).findings;
    assert.equal(code, found.some(({ severity }) => severity === "problem") ? 1 : 0);
    assert.ok(found.every(({ fix }) => fix.length > 0));
    return found.map(({ severity, message }) => `${severity}: ${message}`);
  }

  async function startRuby(options) {
    const before = await redis.client.sCard("processes");
    await startSidekiq(redis, options);
    await eventually(async () => (await redis.client.sCard("processes")) > before);
  }

  it("describes a healthy fleet of both kinds", async () => {
    await startWorker(redis, ["-r", JOBS, "-q", "default", "-q", "node"]);
    await startRuby({ file: await withRubyFile() });
    const { code, stdout } = await doctor("-r", JOBS);
    assert.match(stdout, new RegExp(`^Connected to (Redis|Valkey) \\d.* at 127.0.0.1:${redis.port}, db 0`));
    assert.ok(stdout.includes(`(Node, ts-sidekiq ${VERSION}) serves default, node`));
    assert.match(stdout, /\(Ruby, Sidekiq \d.*, with the Ruby file\) serves default/);
    assert.match(stdout, /No trouble found/);
    assert.equal(code, 0);
  });

  it("finds eviction and no persistence, and a Redis that may be the wrong one", async () => {
    await redis.client.configSet({ "maxmemory-policy": "allkeys-lru", save: "" });
    const [eviction, persistence, empty] = await findings();
    assert.match(eviction, /^problem: .*maxmemory-policy is allkeys-lru/);
    assert.match(persistence, /^problem: There is no persistence/);
    assert.match(empty, /^warning: There is no queue or worker here/);
  });

  it("works for a user who may not read the settings, and shows no password", async () => {
    await redis.client.aclSetUser("app", ["on", ">s3cret", "+@all", "-@dangerous", "+info", "~*"]);
    const { code, output } = await runCli({ url: redis.url.replace("//", "//app:s3cret@") }, ["doctor"]);
    assert.deepEqual([code, /Persistence is unknown/.test(output), output.includes("s3cret")], [0, true, false]);
  });

  it("says why it cannot connect", async () => {
    const { code, stderr } = await runCli({ url: `redis://127.0.0.1:${await freePort()}` }, ["doctor"]);
    assert.deepEqual([code, /Cannot connect to Redis.*Check that it is running/.test(stderr)], [1, true]);
  });

  it("finds the queues that nobody serves, and the classes that nobody runs", async () => {
    await startWorker(redis, ["-r", JOBS]);
    await push({ class: "Hang", args: [], queue: "defualt" });
    await push({ class: "Hang", args: [], queue: "later", at: new Date(Date.now() + 1e7) });
    await pushRaw(redis, { class: "Hnag\u001b" });
    await redis.client.sAdd("queues", ["unused", "ts-sidekiq:pdf"]);
    await redis.client.lPush("queue:ts-sidekiq:pdf", "{oops");
    await eventually(() => redis.client.zCard("retry"));
    assert.deepEqual(await findings(), [
      'problem: The queue "defualt" holds 1 job, and nobody serves it.',
      'problem: The queue "ts-sidekiq:pdf" holds 1 job that Ruby handed back, and nobody serves it.',
      'problem: The queue "later" has jobs that are scheduled or retrying, and nobody serves it.',
      'problem: Nobody on the queue "default" runs Hnag\u001b.',
    ]);
    const { stdout } = await doctor();
    assert.match(stdout, /-q defualt\. Did you mean "default"\?/);
    assert.ok(!stdout.includes("\u001b"));
  });

  it("blames Ruby for a class only once it has failed one, and warns of sharing without the file", async () => {
    await startWorker(redis, ["-r", JOBS]);
    await startRuby({ file: fixture("rails/app.rb") });
    await push({ class: "Maybe", args: [], at: new Date(Date.now() + 1e7) });
    await push({ class: "Missing", args: [] });
    await eventually(() => redis.client.zCard("retry"));
    const [missing, sharing, ...others] = await findings();
    assert.deepEqual([missing, others], ['problem: Nobody on the queue "default" runs Missing.', []]);
    assert.match(sharing, /^warning: Ruby shares default with Node, without the Ruby file/);
  });

  it("names the jobs that Ruby would lose without the file, before any Node worker has started", async () => {
    await startRuby({ file: fixture("rails/app.rb") });
    const [loss] = await findings("-r", fixture("rails/fragile.js"));
    assert.match(loss, /^problem: Ruby can lose Once, Unkept, which/);
  });

  it("checks the given jobs before any worker has started", async () => {
    await push({ class: "Other", args: [] });
    assert.deepEqual((await findings("-r", JOBS)).slice(1), [
      'problem: Nobody on the queue "default" runs Other.',
      'warning: No running worker of the queue "default" has Hang, Turn.',
    ]);
  });

  it("finds the jobs of a dead worker and puts them back, but leaves a live one's", async () => {
    for (const queue of ["default", "default", "live"]) await push({ class: "Hang", args: [2n ** 62n], queue });
    const queued = await redis.client.lRange("queue:default", 0, -1);
    await (await startWorker(redis, ["-r", JOBS, "-q", "live", "-t", "0"])).waitForLog({ msg: "start" });
    assert.equal(JSON.parse((await doctor("--recover", "--json")).stdout).recovered, 0);

    const other = { url: `${redis.url}/1` };
    await redis.client.sendCommand(["MOVE", "queue:default", "1"]);
    const worker = await startWorker(other, ["-r", JOBS, "--liveness", "1s"]);
    await worker.waitForLog({ msg: "start" });
    await worker.kill();
    await eventually(async () =>
      assert.match((await runCli(other, ["doctor"])).stdout, /The dead worker \S+ holds 2 jobs/),
    );
    assert.match((await runCli(other, ["doctor", "--recover"])).stdout, /Put 2 jobs back[^]*No workers are running/);
    await redis.client.select(1);
    assert.deepEqual(await redis.client.lRange("queue:default", 0, -1), queued);
  });
});
