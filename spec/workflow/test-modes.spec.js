import assert from "node:assert/strict";
import { pino } from "pino";
import { chain, configure, defineJob, JobCancelledError, remoteJob, reportProgress, Workflow } from "ts-sidekiq";
import { clear, disable, drain, fake, inline, jobs } from "ts-sidekiq/testing";

const Double = defineJob("Double", (number) => (reportProgress("half"), number * 2));
const Fail = defineJob("Fail", () => assert.fail("broken"));
const Ruby = remoteJob("Ruby");
const Twice = chain("Twice", [Double, Double]);

class Nap extends Workflow("Nap") {
  async perform(length) {
    await this.sleep(length);
    return length;
  }
}

class Everything extends Workflow("Everything") {
  async perform() {
    return [
      await Twice.dispatch(1).wait(),
      await Fail.dispatch()
        .wait()
        .catch((error) => error.message),
      await Promise.race([this.sleep("1h"), Double.dispatch(5).wait()]),
      await Promise.race([
        this.sleep("1h"),
        this.step("slow", () => new Promise((resolve) => setTimeout(resolve, 20, "step"))),
      ]),
      await Ruby.dispatch().wait(),
    ];
  }
}

describe("results and workflows in the test modes", () => {
  before(() => configure({ logger: pino({ enabled: false }) }));
  afterEach(disable);
  const standIns = [defineJob("Ruby", () => "stand-in")];
  const expected = [4, "broken", 10, "step", "stand-in"];

  it("run inline", async () => {
    inline({ jobs: standIns });
    assert.deepEqual(await Everything.dispatch().wait(), expected);
    assert.equal(await Nap.dispatch("30d").wait(), "30d");
    const run = await Fail.dispatch();
    await assert.rejects(run.wait(), /broken/);
  });

  it("run when drained", async () => {
    fake({ jobs: standIns });
    const run = await Everything.dispatch();
    assert.deepEqual([jobs().length, await run.status()], [1, { state: "queued" }]);
    await assert.rejects(run.wait(5), /waits for drain\(\)/);
    assert.equal(await drain(Everything), 7);
    assert.deepEqual(await run.wait(), expected);
  });

  it("skip time in order", async () => {
    class Race extends Workflow("Race") {
      perform() {
        return Promise.race([Nap.dispatch("2d").wait(), Nap.dispatch("1d").wait(), this.sleep("3d")]);
      }
    }
    inline();
    assert.equal(await Race.dispatch().wait(), "1d");
  });

  it("let a wait's timeout pass on that clock too", async () => {
    class Patient extends Workflow("Patient") {
      async perform() {
        const within = (timeout, job, ...args) =>
          job
            .dispatch(...args)
            .wait(timeout)
            .catch(({ name }) => name);
        return [
          await within("7d", Ruby),
          await within("1d", Nap, "2d"),
          await within("3d", Nap, "2d"),
          await within("1s", Double, 1),
        ];
      }
    }
    fake();
    const run = await Patient.dispatch();
    await drain();
    assert.deepEqual(await run.wait(), ["WaitTimeoutError", "WaitTimeoutError", "2d", 2]);
  });

  it("keep progress, and tell of a job that is cancelled or cleared", async () => {
    fake();
    const [done, cancelled] = await Double.dispatchBulk([[1], [2]]);
    assert.equal(await cancelled.cancel(), true);
    assert.equal(await drain(), 1);
    assert.deepEqual(await done.status(), { state: "done", progress: "half" });
    await assert.rejects(cancelled.wait(), JobCancelledError);
    const cleared = await Double.dispatch(3);
    clear();
    await assert.rejects(cleared.wait(), { name: "JobDeletedError" });
  });
});
