import assert from "node:assert/strict";
import { defineJob } from "ts-sidekiq";
import { eventually } from "../support/eventually.js";
import { ODD, UNFIT_FOR_RUBY, UNREADABLE } from "../support/odd-payloads.js";
import { project } from "../support/project.js";
import { useRedis } from "../support/redis.js";
import { postForm, renderPages, runRuby } from "../support/ruby.js";
import { entries, gate, makeDue, pushRaw, serve, waitForEntries } from "../support/server.js";
import { startWorker } from "../support/worker.js";

const LISTS = { schedule: "/scheduled", retry: "/retries", dead: "/morgue" };

/** Sidekiq 8 puts the jid last too, so one spelling of an entry's key serves every version. */
const detailOf = (set, { job, score }) => `${LISTS[set]}/${score}-${encodeURIComponent(job.jid)}`;

describe("Sidekiq's Web UI", () => {
  const redis = useRedis();

  async function render(paths) {
    const pages = await renderPages(redis, paths);
    for (const [path, { status, body }] of Object.entries(pages))
      assert.equal(status, 200, `${path}: ${body.slice(0, 600)}`);
    return paths.map((path) => pages[path].body);
  }

  it("shows a job at each stage, from scheduled to dead, and retries it by hand", async () => {
    let runs = 0;
    class PaymentError extends Error {}
    const perform = () => Promise.reject(new PaymentError(`declined ${++runs}`));
    const Probe = defineJob("Probe", perform, { retry: 2, backtrace: true, tags: ["urgent"] });
    const assertShown = async (set, entry, ...texts) => {
      const [list, detail] = await render([LISTS[set], detailOf(set, entry), "/", "/stats", "/queues", "/busy"]);
      for (const text of ["Probe", "393087288629462191", "urgent", ...texts])
        assert.ok(list.includes(text) && detail.includes(text), text);
      if (set !== "schedule") assert.match(detail, /web-ui.spec.js:\d+/);
    };
    await Probe.performIn("1h", 393087288629462191n);
    await assertShown("schedule", (await entries(redis, "schedule"))[0]);

    await serve({ jobs: [Probe] });
    await makeDue(redis, "schedule");
    for (const [count, set] of ["retry", "retry", "dead"].entries()) {
      const [entry] = await waitForEntries(redis, set, 1, (job) => job.retry_count === count);
      await assertShown(set, entry, "PaymentError", `declined ${count + 1}`);
      await makeDue(redis, "retry");
    }

    const { status } = await postForm(redis, detailOf("dead", (await entries(redis, "dead"))[0]), { retry: "1" });
    assert.equal(status, 302);
    await waitForEntries(redis, "dead", 1, (job) => job.error_message === "declined 4" && job.retry_count === 2);
  });

  it("shows a Node process and its work, and quiets, dumps and stops it", async () => {
    const source = `import { once } from "node:events";
      import { defineJob } from "ts-sidekiq";
      export const Probe = defineJob("Probe", () => once(process, "SIGUSR2"));`;
    const flags = [
      "-r",
      "jobs.js",
      "-q",
      "default,3",
      "-q",
      "mailers",
      "-c",
      "7",
      "-g",
      "shop",
      "--liveness",
      "1500ms",
    ];
    const worker = await startWorker(redis, flags, { cwd: await project({ "jobs.js": source }) });
    const { identity } = worker.ready;
    await pushRaw(redis, { args: ["invoice-7"], jid: "feedface" });
    await eventually(async () => (await redis.client.hGet(identity, "busy")) === "1");

    const [busy] = await render(["/busy"]);
    for (const text of [identity, "shop", "ts-sidekiq", "mailers", "Probe", "feedface", "invoice-7"])
      assert.ok(busy.includes(text), text);
    const api = `process = Sidekiq::ProcessSet.new.first
      process.dump_threads
      stats = Sidekiq::Stats.new
      [process.queues, Sidekiq::ProcessSet.new.total_concurrency, stats.processes_size, stats.workers_size]`;
    assert.deepEqual(await runRuby(redis, api), [["default", "mailers"], 7, 1, 1]);
    await worker.waitForLog({ msg: "running", jid: "feedface" });

    await postForm(redis, "/busy", { quiet: "1", identity });
    await eventually(async () => (await redis.client.hGet(identity, "quiet")) === "true");
    await postForm(redis, "/busy", { stop: "1" });
    await worker.waitForLog({ msg: "stopping", jobs: 1 });
    worker.signal("SIGUSR2");
    assert.equal((await worker.waitForExit()).code, 0);
    assert.ok(!(await render(["/busy"]))[0].includes(identity));
  });

  it("renders every page, whatever the payloads that ran or failed in Node, and its scheduler loses none", async () => {
    const release = gate();
    const payloads = [...ODD, ...UNFIT_FOR_RUBY, ...UNREADABLE];
    for (const payload of payloads) await pushRaw(redis, payload);
    const Probe = defineJob("Probe", () => release.then(() => assert.fail("failed")));
    const server = await serve({ jobs: [Probe], concurrency: 1000, liveness: "1500ms" });
    await eventually(async () => Number(await redis.client.hGet(server.identity, "busy")) >= ODD.length);
    await render(["/busy?count=1000"]);

    release.resolve();
    await eventually(async () => Number(await redis.client.get("stat:processed")) === payloads.length);
    await server.stop();
    const paths = ["/retries?count=1000", "/morgue?count=1000"];
    for (const set of ["retry", "dead"])
      paths.push(...(await entries(redis, set)).map((entry) => detailOf(set, entry)));
    assert.equal(paths.length, 2 + payloads.length);
    await render(paths);

    const retries = await redis.client.zCard("retry");
    await makeDue(redis, "retry");
    const promote = `require "sidekiq/scheduled"
      enq = Sidekiq::Scheduled::Enq
      (enq.instance_method(:initialize).arity.zero? ? enq.new : enq.new(Sidekiq.default_configuration)).enqueue_jobs
      Sidekiq::Queue.all.sum(&:size)`;
    assert.equal(await runRuby(redis, promote), retries);
  });
});
