import assert from "node:assert/strict";
import { configure, currentJob, defineJob, Job, remoteJob } from "ts-sidekiq";
import { disable, drain, fake, jobs } from "ts-sidekiq/testing";
import { useOwnLogger } from "../logging/capture.js";

const OPTIONS = {
  queue: "critical",
  retry: 5,
  retryQueue: "low",
  retryFor: "1.5m",
  dead: false,
  backtrace: 3,
  tags: ["money"],
  logLevel: "warn",
};

const STYLES = {
  Job: (name, options) =>
    class extends Job(name, options) {
      perform() {}
    },
  defineJob: (name, options) => defineJob(name, () => {}, options),
  remoteJob,
};

describe("defining a job", () => {
  beforeEach(() => {
    useOwnLogger();
    fake();
  });
  afterEach(disable);

  async function fieldsOf(job) {
    await job.performAsync();
    const { args: _args, jid: _jid, created_at: _created, enqueued_at: _enqueued, ...fields } = jobs().at(-1);
    return fields;
  }

  for (const [style, define] of Object.entries(STYLES)) {
    describe(`with ${style}`, () => {
      it("has Sidekiq's defaults", async () => {
        assert.deepEqual(await fieldsOf(define("Billing::Charge")), {
          class: "Billing::Charge",
          queue: "default",
          retry: true,
        });
      });

      it("writes each option under Sidekiq's name", async () => {
        assert.deepEqual(await fieldsOf(define("A", OPTIONS)), {
          class: "A",
          queue: "critical",
          retry: 5,
          retry_queue: "low",
          retry_for: 90,
          dead: false,
          backtrace: 3,
          tags: ["money"],
          log_level: "warn",
        });
      });

      it("lays `set` over its options, and leaves them as they were", async () => {
        const A = define("A", { queue: "low", retry: 1 });
        const changed = A.set({ retry: false, queue: undefined }).set({ tags: [] });
        assert.deepEqual(await fieldsOf(changed), { class: "A", queue: "low", retry: false, tags: [] });
        assert.deepEqual(await fieldsOf(A), { class: "A", queue: "low", retry: 1 });
      });

      it("enqueues now, later and in bulk", async () => {
        const A = define("A");
        const at = new Date(Date.now() + 60_000);
        const jids = [
          await A.performAsync(1),
          await A.performIn("1h", 2),
          await A.performAt(at, 3),
          await A.performBulk([[4], [5]]),
        ];
        assert.deepEqual(
          jobs().map(({ jid, args }) => [jid, args]),
          jids.flat().map((jid, index) => [jid, [index + 1]]),
        );
        assert.equal(jobs()[2].at, at / 1000);
      });

      it("names a wrong option, and suggests the right one", () => {
        const cases = [
          [{ retries: 3 }, '"retries" is not an option. Did you mean "retry"?'],
          [{ retry_queue: "a" }, '"retry_queue" is not an option. Did you mean "retryQueue"?'],
          [{ Queue: "a" }, '"Queue" is not an option. Did you mean "queue"?'],
          [{ delay: 5000 }, '"delay" is not an option. Use performIn or performAt.'],
          [{ backoff: 5000 }, '"backoff" is not an option. Use "retryIn"'],
          [{ queue: "low " }, '"queue" must be a name'],
          [{ retry: -1 }, '"retry" must be true, false or a number of retries, but got -1'],
          [{ retry: 1.5 }, '"retry" must be'],
          [{ retryFor: 60 }, '"retryFor" must be a duration such as "250ms"'],
          [{ dead: "no" }, '"dead" must be true or false, but got "no"'],
          [{ tags: "money" }, '"tags" must be an array of strings'],
          [{ logLevel: "warning" }, 'Did you mean "warn"?'],
          ["low", "the options must be an object"],
        ];
        for (const [options, words] of cases) {
          const says = (where) => (error) => error.message.startsWith(where) && error.message.includes(words);
          assert.throws(() => define("A", options), says(`${style}("A"): `));
          assert.throws(() => define("A").set(options), says("A.set: "));
        }
      });

      it("needs a name", () => {
        for (const name of [undefined, "", "a\nb", class A {}])
          assert.throws(() => define(name), /"name" (must be a name|is required)/);
      });
    });
  }

  it("keeps the worker's options out of the payload, and out of `set` and remoteJob", async () => {
    const options = { timeout: "1s", retryIn() {}, retriesExhausted() {} };
    const A = STYLES.defineJob("A", options);
    assert.deepEqual(await fieldsOf(A), { class: "A", queue: "default", retry: true });
    for (const [name, value] of Object.entries(options)) {
      assert.throws(() => A.set({ [name]: value }), /acts in the worker, so it belongs where the job is defined/);
      assert.throws(() => remoteJob("A", { [name]: value }), /acts in the worker/);
    }
  });

  it("says where defineJob's function goes", () => {
    assert.throws(() => defineJob("A", {}, () => {}), /the second argument is the function to run/);
  });

  it("runs a new instance for each job, which knows its job from the constructor on", async () => {
    const seen = [];
    class Hard extends Job("Hard", { queue: "low" }) {
      early = this.jid;
      perform(...args) {
        const { jid, queue, attempt, signal, logger } = currentJob();
        assert.deepEqual([this.jid, queue, attempt], [jid, "low", 1]);
        assert.ok(this.signal === signal && this.logger === logger);
        seen.push([this.early, args]);
      }
    }
    const jids = await Hard.performBulk([["a", 1], [2n ** 60n]]);
    await drain();
    assert.deepEqual(seen, [
      [jids[0], ["a", 1]],
      [jids[1], [2n ** 60n]],
    ]);
    assert.equal(currentJob(), undefined);
  });

  it("can be run by hand, as a unit test would", () => {
    class Hard extends Job("Hard") {
      perform() {
        this.logger.info("working");
        return [this.jid.length, this.signal.aborted];
      }
    }
    assert.deepEqual(new Hard().perform(), [24, false]);
  });

  it("refuses to enqueue a subclass that would run as its parent", async () => {
    class Special extends STYLES.Job("Parent") {}
    for (const enqueued of [Special.performAsync(), Special.performBulk([[]]), Special.set({}).performIn(1)]) {
      await assert.rejects(enqueued, /Special inherits the name "Parent"/);
    }
  });

  it("fails clearly for a class without perform, or a method without its class", async () => {
    class Empty extends Job("Empty") {}
    await Empty.performAsync();
    await assert.rejects(drain(), /Empty has no perform method/);
    assert.throws(() => Empty.performAsync.call(undefined), /call its methods on the class/);
  });
});

describe("configure", () => {
  it("names a wrong option, and shows no secret", () => {
    assert.throws(() => configure({ clientMiddlewares: [] }), /Did you mean "clientMiddleware"\?/);
    assert.throws(() => configure({ clientMiddleware: () => {} }), /"clientMiddleware" must be an array/);
    assert.throws(
      () => configure({ redis: "redis://:secret@host" }),
      /^TypeError: configure: "redis" must be an object such as \{ url: "redis:\/\/HOST:PORT" \}$/,
    );
    assert.throws(() => configure({ redis: { host: "a" } }), /"redis.host" is not an option. Give it in the URL/);
  });
});
