import assert from "node:assert/strict";
import { currentJob, defineJob, float, push, remoteJob, withLogContext } from "ts-sidekiq";
import { clear, disable, drain, fake, inline, jobs } from "ts-sidekiq/testing";
import { useOwnLogger } from "../logging/capture.js";
import { configureForTest } from "../support/server.js";

let ran;
const Note = defineJob("Note", (...args) => void ran.push(...args));
const Parent = defineJob("Parent", (value) => Note.performIn("1h", value));
const Fail = defineJob("Fail", () => assert.fail("boom"));
const Forever = defineJob("Forever", () => Forever.performIn("1h"));
const Charge = remoteJob("Billing::Charge");
const classes = (job) => jobs(job).map((job) => job.class);

describe("ts-sidekiq/testing", () => {
  let lines;
  beforeEach(() => {
    ran = [];
    ({ lines } = useOwnLogger());
  });
  afterEach(disable);

  describe("in fake mode", () => {
    beforeEach(() => fake());

    it("keeps jobs as a worker would read them, and runs none", async () => {
      const given = { id: 2n ** 60n, small: 1n, ratio: float(1), gone: undefined };
      const jid = await Note.performAsync(given);
      given.id = 0;
      assert.deepEqual(
        jobs().map((job) => [job.jid, job.args]),
        [[jid, [{ id: 2n ** 60n, small: 1, ratio: 1 }]]],
      );
      assert.deepEqual(ran, []);
    });

    it("refuses what production would", () => assert.rejects(Note.performAsync(new Date()), /args\[0\] is a Date/));

    it("lists, drains and clears by job or by name", async () => {
      await Promise.all([Note.performAsync(1), Parent.performAsync(2), Charge.performAsync()]);
      assert.deepEqual(
        [classes(Note), classes(Charge), classes("Parent")],
        [["Note"], ["Billing::Charge"], ["Parent"]],
      );
      assert.equal(await drain(Parent), 1);
      clear(Charge);
      assert.deepEqual(classes(), ["Note", "Note"]);
      clear();
      assert.deepEqual([jobs(), ran], [[], []]);
      assert.throws(() => jobs({}), /Expected a job, or the name of its class/);
    });

    it("drains in order, with scheduled jobs and descendants, and leaves Ruby's", async () => {
      await Promise.all([Parent.performAsync("child"), Charge.performAsync(), Note.performIn("1d", "later")]);
      assert.equal(await drain(), 3);
      assert.deepEqual([ran, classes()], [["later", "child"], ["Billing::Charge"]]);
    });

    it("stops draining at a failure, and can go on", async () => {
      await Promise.all([Fail.performAsync(), Note.performAsync(1)]);
      await assert.rejects(drain(), { name: "AssertionError", message: "boom" });
      assert.deepEqual([await drain(), ran], [1, [1]]);
    });

    it("ends a job that enqueues itself for ever, but not a wide fan-out", async () => {
      await Forever.performAsync();
      await assert.rejects(drain(), /Forever is 1000 generations deep/);
      fake();
      await defineJob("Wide", () => Note.performBulk(Array(3_000).fill([1]))).performAsync();
      assert.equal(await drain(), 3_001);
    });

    it("runs stand-ins for jobs that are only named", async () => {
      fake({ jobs: { Note, Charge: defineJob("Billing::Charge", (id) => ran.push(id)) } });
      await Promise.all([Charge.performAsync(1), push({ class: "Note", args: [2] })]);
      await drain();
      assert.deepEqual(ran, [1, 2]);
    });

    it("runs both kinds of middleware, with the log context", async () => {
      const clientMiddleware = [(job, next) => Object.assign(job, { locale: "fr" }) && next()];
      const serverMiddleware = [(job, next) => ran.push(job.locale) && next()];
      configureForTest({ clientMiddleware, serverMiddleware });
      const parent = await withLogContext({ request_id: "r-1" }, () => Parent.performAsync(1));
      await drain();
      assert.deepEqual(ran, ["fr", "fr", 1]);
      assert.deepEqual([lines.at(-1).request_id, lines.at(-1).parent_jid], ["r-1", parent]);
    });

    it("holds a job to its timeout", async () => {
      await defineJob("Stuck", () => new Promise(() => {}), { timeout: "5ms" }).performAsync();
      await assert.rejects(drain(), { name: "JobTimeoutError" });
    });

    it("starts empty each time", async () => {
      await Note.performAsync();
      fake();
      assert.deepEqual(jobs(), []);
    });
  });

  describe("in inline mode", () => {
    beforeEach(() => inline());

    it("has run the job and its descendants when the push resolves", async () => {
      const Own = defineJob("Own", () => ran.push(currentJob().jid));
      await Parent.performAsync(1n);
      await Note.performBulk([[2], [3]]);
      const jid = await Own.performAsync();
      assert.deepEqual(ran, [1, 2, 3, jid]);
    });

    it("rejects with the job's own error", () => assert.rejects(Fail.performAsync(), { message: "boom" }));

    it("ends a job that enqueues itself for ever", () => assert.rejects(Forever.performAsync(), /generations deep/));

    it("keeps Ruby's jobs for a test to look at", async () => {
      await Charge.performAsync(7);
      assert.deepEqual(jobs(Charge)[0].args, [7]);
    });
  });

  it("uses Redis again once disabled", async () => {
    fake();
    disable();
    await assert.rejects(Note.performAsync(), { name: "PushError" });
    assert.throws(() => jobs(), /jobs\(\) needs a test mode/);
    assert.throws(() => fake({ job: [] }), /Did you mean "jobs"\?/);
  });
});
