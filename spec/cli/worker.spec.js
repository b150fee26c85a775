import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { basename, join } from "node:path";
import { eventually } from "../support/eventually.js";
import { ROOT } from "../support/files.js";
import { project } from "../support/project.js";
import { useRedis } from "../support/redis.js";
import { pushRaw, waitForEntries } from "../support/server.js";
import { runCli, spawnCli, startWorker } from "../support/worker.js";

const JOBS = `
  import { once } from "node:events";
  import { configure, currentJob, defineJob, logger } from "ts-sidekiq";
  const never = () => new Promise(() => {});
  // The worker must end although the application holds the process open.
  setInterval(() => {}, 1000);
  const ways = {
    env: () => logger.debug({ env: process.env.NODE_ENV }, "probed"),
    finish: () => once(process, "SIGUSR2"),
    fail: () => once(process, "SIGUSR2").then(() => Promise.reject(new Error("while draining"))),
    never: () => once(currentJob().signal, "abort").then(() => logger.info("aborted")).then(never),
  };
  export const Probe = defineJob("Probe", (way) => ways[way]());
  process.once("SIGHUP", () => { throw new Error("outside any job"); });
  if (process.env.STARTUP === "fails") configure({ onStartup() { throw new Error("no database"); } });
  if (process.env.STARTUP === "hangs") configure({ onStartup: () => (logger.info("hanging"), never()) });
  if (process.env.STARTUP === "waits") configure({ onStartup: () => (logger.info("hanging"), once(process, "SIGTSTP")) });`;

describe("the worker command", () => {
  const redis = useRedis({ configure: false });
  let cwd;
  const start = (...flags) => startWorker(redis, ["-r", "jobs.js", ...flags], { cwd });
  const infoOf = async ({ ready }) => JSON.parse(await redis.client.hGet(ready.identity, "info"));

  beforeEach(async () => (cwd = await project({ "jobs.js": JOBS })));

  async function running(way, ...flags) {
    const worker = await start(...flags);
    await pushRaw(redis, { args: [way], jid: way, request_id: "r-1" });
    await worker.waitForLog({ msg: "start" });
    return worker;
  }

  describe("'s flags", () => {
    it("default to Sidekiq's queue and ten jobs at once", async () => {
      const worker = await start();
      const { queues, concurrency, redis: target, db } = worker.ready;
      assert.deepEqual([queues, concurrency, db], [["default"], 10, 0]);
      assert.ok(target.includes(`127.0.0.1:${redis.port}`));
      const { tag, embedded, capsules, pid } = await infoOf(worker);
      assert.deepEqual([tag, embedded, capsules.default.mode, pid], [basename(cwd), false, "strict", worker.pid]);
    });

    const SPELLINGS = [
      ["-q", "high,3", "-q", "default", "-q", "007", "-c", "9", "-c", "4", "-g", "shop", "-e", "staging", "-v"],
      [
        "--queue=high, 3",
        "-queue",
        "default",
        "--queue=007",
        "--concurrency=4",
        "--tag=shop",
        "--environment",
        "staging",
        "--verbose",
      ],
      ["-qhigh,3", "-qdefault", "-q007", "-c4", "-gshop", "-estaging", "-v"],
    ];
    for (const flags of SPELLINGS) {
      it(`take ${flags.join(" ")}`, async () => {
        const worker = await running("env", ...flags);
        const { weights, concurrency, tag } = await infoOf(worker);
        assert.deepEqual([weights, concurrency, tag], [[{ high: 3, default: 1, "007": 1 }], 4, "shop"]);
        await worker.waitForLog({ msg: "probed", env: "staging" });
      });
    }

    it("include -V and -h", async () => {
      const { version } = JSON.parse(await readFile(join(ROOT, "package.json"), "utf8"));
      const [shown, help] = await Promise.all([runCli(redis, ["-V"]), runCli(redis, ["-h"])]);
      assert.deepEqual([shown.code, shown.stdout, help.code], [0, `ts-sidekiq ${version}\n`, 0]);
      assert.match(help.stdout, /-q, --queue/);
    });

    it("draw a warning when they name no queue and a job has one of its own", async () => {
      cwd = await project({
        "jobs.js": `import { defineJob, PerformLater } from "ts-sidekiq";
          export const Mail = defineJob("Mail", () => {}, { queue: "mail" });
          export class Report extends PerformLater("Report", { render: { queue: "low" } }) { render() {} }`,
      });
      const warning = /serves only .*give it -q default -q mail -q low/;
      assert.match((await start()).output, warning);
      assert.doesNotMatch((await start("-q", "default")).output, warning);
    });

    const MISTAKES = [
      ["--concurency 5", "Unknown flag --concurency. Did you mean --concurrency?"],
      ["--queues=low", "Unknown flag --queues. Did you mean --queue?"],
      ["--health_port 1", "Unknown flag --health_port. Did you mean --health-port?"],
      ["-Q low", "Unknown flag -Q. Did you mean -q?"],
      ["--no-colour", "Unknown flag --no-colour. See ts-sidekiq --help."],
      ["-d", "Unknown flag -d. See ts-sidekiq --help."],
      ["stats", 'Unknown command or argument stats. Did you mean "status"?'],
      ["-q high mailers", "Unknown command or argument mailers. Give each value a -q of its own."],
      ["-v ./more.ts", "Unknown command or argument ./more.ts. Did you mean -r ./more.ts?"],
      ["-c", "-c needs a value"],
      ["-c ten", '-c must be a whole number from 1 to 10000, but got "ten"'],
      ["-c 0", '-c must be a whole number from 1 to 10000, but got "0"'],
      ["-t soon", /^-t must be .*, but got "soon"$/],
      ["-q high,low", /^-q takes NAME or NAME,WEIGHT .* but got "high,low". Give each queue a -q of its own.$/],
      [`-q ${"x".repeat(256)}`, /^The worker's settings: "queues.0" must be a name/],
    ];
    for (const [flags, message] of MISTAKES) {
      it(`refuse ${flags.slice(0, 20)} in one line`, async () => {
        const { code, lines, stderr } = await runCli(redis, ["-r", "jobs.js", ...flags.split(" ")], { cwd });
        assert.deepEqual([code, lines.length], [1, 1], stderr);
        assert[typeof message === "string" ? "equal" : "match"](stderr.replace("ts-sidekiq: ", "").trim(), message);
      });
    }

    it("must include -r", async () => {
      assert.match((await runCli(redis, [])).stderr, /^ts-sidekiq: Name the jobs to run with -r/);
    });
  });

  it("names a wrong environment variable in one line, and shows the stack of the application's own error", async () => {
    const boot = (env) => runCli(redis, ["-r", "jobs.js"], { cwd, env });
    assert.match(
      (await boot({ REDIS_URL: "http://:s3cret@127.0.0.1:1" })).stderr,
      /^ts-sidekiq: (?!.*s3cret).*REDIS_URL.*\n$/,
    );
    const { code, stderr } = await boot({ STARTUP: "fails" });
    assert.equal(code, 1);
    assert.match(stderr, /^ts-sidekiq: Error: no database\n.*jobs.js:\d+/);
  });

  describe("on a signal", () => {
    for (const signal of ["SIGTERM", "SIGINT"]) {
      it(`${signal} finishes the running jobs, starts no more, and exits 0`, async () => {
        const worker = await running("finish");
        worker.signal(signal);
        await worker.waitForLog({ msg: "stopping", jobs: 1 });
        await pushRaw(redis, { args: ["env"] });
        worker.signal(signal);
        worker.signal("SIGUSR2");
        assert.deepEqual(await worker.waitForExit(), { code: 0, signal: null });
        assert.deepEqual(
          worker.logs.map(({ msg }) => msg),
          ["ready", "start", "quiet", "stopping", "done", "stopped"],
        );
        assert.deepEqual([await redis.client.lLen("queue:default"), await redis.client.sCard("processes")], [1, 0]);
      });
    }

    it("SIGTERM sends a job that fails meanwhile to retry", async () => {
      const worker = await running("fail");
      worker.signal("SIGTERM");
      await worker.waitForLog({ msg: "stopping" });
      worker.signal("SIGUSR2");
      assert.equal((await worker.waitForExit()).code, 0);
      await waitForEntries(redis, "retry", 1, (job) => job.error_message === "while draining");
    });

    it("SIGTERM aborts a job that outlasts -t, and puts it back at the front", async () => {
      const worker = await running("never", "-t", "0.5", "-c", "1");
      await pushRaw(redis, { jid: "later" });
      assert.equal((await worker.stop()).code, 0);
      await worker.waitForLog({ msg: "aborted", jid: "never" });
      const queue = (await redis.client.lRange("queue:default", 0, -1)).map((text) => JSON.parse(text));
      assert.deepEqual(
        queue.map(({ jid, retry_count }) => [jid, retry_count]),
        [
          ["later", undefined],
          ["never", undefined],
        ],
      );
    });

    it("SIGTSTP goes quiet but stays up, and SIGTTIN logs what is running", async () => {
      const worker = await running("finish");
      worker.signal("SIGTSTP");
      await eventually(async () => (await redis.client.hGet(worker.ready.identity, "quiet")) === "true");
      await pushRaw(redis, { args: ["env"] });
      worker.signal("SIGTTIN");
      await worker.waitForLog({ msg: "running", jid: "finish", class: "Probe", request_id: "r-1" });
      worker.signal("SIGUSR2");
      await eventually(() => redis.client.get("stat:processed"));
      worker.signal("SIGTTIN");
      await worker.waitForLog({ msg: "running jobs", jobs: 0 });
      assert.equal(await redis.client.lLen("queue:default"), 1);
    });

    it("SIGTERM ends a boot that hangs", async () => {
      const worker = spawnCli(redis, ["-r", "jobs.js"], { cwd, env: { STARTUP: "hangs" } });
      await worker.waitForLog({ msg: "hanging" });
      assert.equal((await worker.stop()).code, 0);
    });

    it("SIGTSTP during the boot lets no job start", async () => {
      await pushRaw(redis, { args: ["env"] });
      const worker = spawnCli(redis, ["-r", "jobs.js"], { cwd, env: { STARTUP: "waits" } });
      await worker.waitForLog({ msg: "hanging" });
      worker.signal("SIGTSTP");
      await worker.waitForLog({ msg: "quiet" });
      await worker.stop();
      assert.deepEqual([await redis.client.lLen("queue:default"), await redis.client.get("stat:processed")], [1, null]);
    });
  });

  it("finishes its jobs and exits 1 after an error that belongs to no job", async () => {
    const worker = await running("finish");
    worker.signal("SIGHUP");
    await worker.waitForLog({ msg: "error during code outside any job" });
    worker.signal("SIGUSR2");
    assert.equal((await worker.waitForExit()).code, 1);
    assert.equal(await redis.client.get("stat:processed"), "1");
  });
});
