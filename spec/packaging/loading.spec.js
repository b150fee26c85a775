import assert from "node:assert/strict";
import { join } from "node:path";
import { build } from "esbuild";
import { runProcess } from "../support/process.js";
import { project } from "../support/project.js";
import { useRedis } from "../support/redis.js";
import { waitForEntries } from "../support/server.js";
import { startWorker } from "../support/worker.js";

const JOBS = `
  import { defineJob, FatalJobError, Job, logger, PerformLater } from "ts-sidekiq";
  export class HardJob extends Job("HardJob") {
    perform(id: number | bigint) { this.logger.info(\`hard \${id}\`); }
  }
  export class Report extends PerformLater("Report", { doWork: true }) {
    doWork() { logger.info("report"); }
  }
  export const Hopeless = defineJob("Hopeless", () => { throw new FatalJobError("hopeless"); });`;

describe("the package", () => {
  const redis = useRedis({ configure: false });

  async function node(cwd, file, env = { REDIS_URL: redis.url }) {
    const result = await runProcess(process.execPath, [file], { cwd, env });
    assert.deepEqual([result.code, result.stderr], [0, ""]);
    return result;
  }

  function bundle(cwd, entry, outfile, format) {
    // Bundled CommonJS packages call require, which an ES module has to supply.
    const js =
      'import { createRequire as makeRequire } from "node:module"; const require = makeRequire(import.meta.url);';
    const banner = format === "esm" ? { js } : {};
    return build({
      absWorkingDir: cwd,
      entryPoints: [entry],
      outfile,
      format,
      banner,
      bundle: true,
      minify: true,
      platform: "node",
      logLevel: "silent",
    });
  }

  it("has one configuration and one log context, from ESM, CommonJS and TypeScript in one process", async () => {
    const cwd = await project({
      "configure.cjs": `const { configure, withLogContext } = require("ts-sidekiq");
        configure({ redis: { url: "${redis.url}" } });
        module.exports = { withLogContext, FatalJobError: require("ts-sidekiq").FatalJobError };`,
      "say.mjs": 'import { logger } from "ts-sidekiq"; export const say = (value) => logger.info({ value }, "said");',
      "old.cts": 'export { currentJob, FatalJobError } from "ts-sidekiq";',
      "jobs.ts": `import { defineJob, FatalJobError } from "ts-sidekiq";
        import plain from "./configure.cjs";
        import * as old from "./old.cjs";
        import { say } from "./say.mjs";
        export const Probe = defineJob("Probe", () => say([old.currentJob()!.queue, new Set([FatalJobError, old.FatalJobError, plain.FatalJobError]).size]));
        await plain.withLogContext({ request_id: "r-1" }, () => Probe.performAsync());`,
    });
    const worker = await startWorker(redis, ["-r", "jobs.ts"], { cwd, env: { REDIS_URL: process.env.REDIS_URL } });
    await worker.waitForLog({ msg: "said", request_id: "r-1", value: ["default", 1] });
  });

  for (const format of ["esm", "cjs"]) {
    it(`agrees with an unbundled worker when a producer is bundled and minified as ${format}`, async () => {
      const cwd = await project({
        "jobs.ts": JOBS,
        "producer.ts": `import { withLogContext } from "ts-sidekiq";
          import { HardJob, Report } from "./jobs";
          withLogContext({ request_id: "r-1" }, () => [HardJob.performAsync(2n ** 62n), Report.doWorkLater()]);`,
      });
      const away = await project({});
      const outfile = join(away, format === "esm" ? "out.mjs" : "out.cjs");
      const { warnings } = await bundle(cwd, "producer.ts", outfile, format);
      assert.deepEqual(
        warnings.map(({ text, location }) => `${location.file}: ${text}`),
        [],
      );
      await node(away, outfile);
      const worker = await startWorker(redis, ["-r", "jobs.ts"], { cwd });
      for (const msg of [`hard ${2n ** 62n}`, "report"]) await worker.waitForLog({ msg, request_id: "r-1" });
    });
  }

  for (const format of ["esm", "cjs"]) {
    it(`says that a worker and the dashboard cannot be in a bundle of ${format}`, async () => {
      const cwd = await project({
        "app.js": `import { startServer } from "ts-sidekiq/server";
          import { dashboard } from "ts-sidekiq/web";
          for (const start of [startServer, dashboard]) Promise.resolve({}).then(start).catch(({ message }) => console.log(message));`,
      });
      const outfile = format === "esm" ? "out.mjs" : "out.cjs";
      await bundle(cwd, "app.js", outfile, format);
      const { stdout } = await node(cwd, outfile);
      for (const name of ["startServer", "dashboard"]) assert.match(stdout, new RegExp(`^${name} .* --external:`, "m"));
    });
  }

  it("runs jobs that were bundled with a copy of it", async () => {
    const cwd = await project({ "jobs.ts": `${JOBS}; await HardJob.performAsync(7); await Hopeless.performAsync();` });
    await bundle(cwd, "jobs.ts", "out.mjs", "esm");
    const worker = await startWorker(redis, ["-r", "out.mjs"], { cwd });
    await worker.waitForLog({ msg: "hard 7", class: "HardJob" });
    await waitForEntries(redis, "dead", 1, (job) => job.error_message === "hopeless");
  });

  it("opens no new connection when a dev server evaluates a module again, its own included", async () => {
    const cwd = await project({
      "jobs.js": `import { Client, configure, defineJob } from "ts-sidekiq";
        configure({ redis: { url: process.env.REDIS_URL }, clientMiddleware: [(job, next) => (job.args.push("once"), next())] });
        export const client = new Client({ redis: { url: process.env.REDIS_URL } });
        export const Probe = defineJob("Probe", () => {});`,
      "dev.js": `for (let round = 0; round < 12; round++) {
          const { Probe, client } = await import(\`./\${round % 2 ? "jobs.js" : "out.mjs"}?\${round}\`);
          await Promise.all([Probe.performAsync(), Probe.set({ client }).performAsync()]);
        }`,
    });
    await bundle(cwd, "jobs.js", "out.mjs", "esm");
    await redis.client.configResetStat();
    await node(cwd, "dev.js");
    assert.match(await redis.client.info("stats"), /^total_connections_received:1\r$/m);
    const jobs = await redis.client.lRange("queue:default", 0, -1);
    assert.deepEqual(
      jobs.map((text) => JSON.parse(text).args),
      Array.from({ length: 24 }, () => ["once"]),
    );
  });
});
