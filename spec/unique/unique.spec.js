import assert from "node:assert/strict";
import { currentJob, defineJob, float, PerformLater, remoteJob } from "ts-sidekiq";
import { DeadSet, Queue, ScheduledSet } from "ts-sidekiq/api";
import { eventually } from "../support/eventually.js";
import { useRedis } from "../support/redis.js";
import { captureLogs, configureForTest, gate, makeDue, serve, waitForEntries } from "../support/server.js";

const unique = { for: "10m" };
const nothing = () => {};

describe("a unique job", () => {
  const redis = useRedis();
  const locks = () => redis.client.keys("ts-sidekiq:unique:*");
  const released = () => eventually(async () => assert.deepEqual(await locks(), []));
  const werePushed = async (pushes) => (await Promise.all(pushes)).map((jid) => jid !== null);

  /** A job that stops at `finish` once it has `started`. */
  function held(options, work = (value) => value) {
    const [started, finish] = [gate(), gate()];
    const perform = async (...args) => {
      started.resolve();
      await finish;
      return work(...args);
    };
    return { Held: defineJob("Held", perform, options), started, finish };
  }

  it("is known by its class, queue and arguments, whatever the order of their keys", async () => {
    const [One, Other] = ["One", "Other"].map((name) => defineJob(name, nothing, { unique }));
    await One.performAsync({ a: 1, b: [{ c: 2n ** 60n, d: null }] }, 7);
    assert.equal(await One.performAsync({ b: [{ d: null, c: 2n ** 60n }], e: undefined, a: 1 }, 7n, undefined), null);

    const distinct = [
      [1],
      ["1"],
      [float(1)],
      [[1]],
      [1, null],
      [],
      [{}],
      [[]],
      ["a", "b"],
      ['a","b'],
      [2n ** 60n + 1n],
    ];
    const pushes = [...distinct.map((args) => One.performAsync(...args)), Other.performAsync(1)];
    assert.ok((await werePushed([...pushes, One.set({ queue: "low" }).performAsync(1)])).every(Boolean));
  });

  it("is known by its key, in any queue and for each method", async () => {
    const byAccount = { unique: { for: "10m", key: (account) => account } };
    const Sync = defineJob("Sync", nothing, byAccount);
    class Report extends PerformLater("Report", { draw: byAccount, send: byAccount }) {
      static Async = this.async({ deserialize: () => new Report() });
      draw() {}
      send() {}
    }
    const pushes = [Sync.performAsync(1, "a"), Sync.set({ queue: "low" }).performAsync(1, "b"), Sync.performAsync(2)];
    pushes.push(Report.drawLater(1), Report.drawLater(2), Report.sendLater(1), Report.drawLater(1, "again"));
    assert.deepEqual(await werePushed(pushes), [true, false, true, true, true, true, false]);
  });

  it("is pushed once from a bulk, and among bulks", async () => {
    const One = defineJob("One", nothing, { unique });
    const rows = Array.from({ length: 2_500 }, (_, index) => [index % 1_200]);
    const [first, second] = await Promise.all([One.performBulk(rows), One.performBulk(rows)]);
    assert.equal([...first, ...second].filter(Boolean).length, 1_200);
    assert.equal(await redis.client.lLen("queue:default"), 1_200);
  });

  it("lets a push through with unique: false", async () => {
    const One = defineJob("One", nothing, { unique });
    assert.deepEqual(await werePushed([One.performAsync(), One.set({ unique: false }).performAsync()]), [true, true]);
  });

  it("takes no lock when its push fails or middleware stops it", async () => {
    const One = defineJob("One", nothing, { unique });
    await redis.client.set("queue:default", "not a list");
    await assert.rejects(One.performAsync(), /WRONGTYPE/);
    configureForTest({ clientMiddleware: [nothing] });
    assert.equal(await One.performAsync(), null);
    assert.deepEqual(await locks(), []);
  });

  it("holds its lock until it succeeds, through a retry", async () => {
    const { Held, started, finish } = held({ unique }, () => assert.equal(currentJob().attempt, 2));
    await serve({ jobs: [Held] });
    await Held.performAsync();
    await started;
    assert.equal(await Held.performAsync(), null);
    finish.resolve();
    await waitForEntries(redis, "retry", 1);
    assert.equal(await Held.performAsync(), null);
    await makeDue(redis, "retry");
    await released();
    assert.deepEqual(await redis.client.keys("ts-sidekiq:run:*"), []);
  });

  it("holds its lock when a shutdown puts it back", async () => {
    const { Held, started } = held({ unique });
    const server = await serve({ jobs: [Held], timeout: "50ms" });
    await Held.performAsync();
    await started;
    await server.stop();
    assert.equal(await Held.performAsync(), null);
  });

  it("has released its lock before it starts, and then leaves its successor's alone", async () => {
    const { Held, started, finish } = held({ unique: { for: "10m", until: "start" } });
    const server = await serve({ jobs: [Held], concurrency: 1 });
    await Held.performAsync();
    await started;
    server.quiet();
    assert.deepEqual(await werePushed([Held.performAsync(), Held.performAsync()]), [true, false]);
    finish.resolve();
    await server.stop();
    assert.equal(await Held.performAsync(), null);
  });

  it("has a lock that lapses, counted from when it is due", async () => {
    const One = defineJob("One", nothing, { unique: { for: "50ms" } });
    await One.performAsync("now");
    await eventually(() => One.performAsync("now"));
    await released();
    await One.set({ unique }).performIn("1h", "later");
    const ttl = await redis.client.ttl((await locks())[0]);
    assert.ok(ttl > 4_100 && ttl <= 4_200, String(ttl));
  });

  it("releases its lock when it dies, is discarded or expires", async () => {
    const Doomed = defineJob("Doomed", () => assert.fail("no"), { unique, retry: 0 });
    await Doomed.performAsync(1);
    await Doomed.set({ retry: false }).performAsync(2);
    await Doomed.set({ expiresIn: "1ms" }).performAsync(3);
    await serve({ jobs: [Doomed] });
    await released();
    assert.equal(await new DeadSet().size(), 1);
  });

  it("releases its lock when it is deleted, killed or cleared through the API", async () => {
    const One = defineJob("One", nothing, { unique });
    const [deleted, killed, moved] = await Promise.all([1, 2, 3].map((id) => One.performIn("1h", id)));
    await (await new ScheduledSet().findJob(deleted)).delete();
    await (await new ScheduledSet().findJob(killed)).kill();
    await (await new ScheduledSet().findJob(moved)).addToQueue();
    assert.deepEqual(await werePushed([1, 2, 3].map((id) => One.performAsync(id))), [true, true, false]);
    await new Queue("default").clear();
    assert.deepEqual(await locks(), []);
  });

  it("does not stop a push once it is cancelled", async () => {
    const One = defineJob("One", () => "ran", { unique });
    await (await One.dispatch()).cancel();
    const second = await One.dispatch();
    assert.equal(await One.performAsync(), null);
    await serve({ jobs: [One] });
    assert.equal(await second.wait(), "ran");
  });

  describe("that is dispatched twice", () => {
    it("gives both the one result", async () => {
      let runs = 0;
      const One = defineJob("One", () => ++runs, { unique });
      const both = [One.dispatch().wait(), One.dispatchBulk([[], []]).wait()];
      await serve({ jobs: [One] });
      assert.deepEqual(await Promise.all(both), [1, [1, 1]]);
    });

    it("gives the result of a first one from performAsync, even if that is already running", async () => {
      const { Held, started, finish } = held({ unique, resultTtl: "1m" }, () => new Map([[1, 2]]));
      await serve({ jobs: [Held] });
      const jid = await Held.performAsync();
      await started;
      const run = await Held.dispatch();
      finish.resolve();
      assert.equal(run.jid, jid);
      assert.deepEqual(await run.wait(), new Map([[1, 2]]));
      assert.ok((await redis.client.ttl(`ts-sidekiq:run:${jid}`)) <= 60);
    });

    it("gives such a first one's retries, failure and cancellation too", async () => {
      const Doomed = defineJob("Doomed", () => assert.fail("no"), { unique, retry: 1 });
      await Doomed.performBulk([[1], [2]]);
      const [failed, cancelled] = await Doomed.dispatchBulk([[1], [2]]);
      await cancelled.cancel();
      await serve({ jobs: [Doomed] });
      await eventually(async () => (await failed.status()).state === "retrying");
      await waitForEntries(redis, "retry", 1);
      await makeDue(redis, "retry");
      await assert.rejects(failed.wait(), { message: "no" });
      await assert.rejects(cancelled.wait(), { name: "JobCancelledError" });
    });

    it("logs no error for a result that cannot be sent and that nobody wants", async () => {
      const logs = captureLogs("warn");
      const One = defineJob("One", () => new URL("file:///"), { unique });
      await serve({ jobs: [One] });
      await One.performAsync();
      await released();
      assert.deepEqual(logs, []);
    });
  });

  describe("until expired", () => {
    const throttled = { unique: { for: "10m", until: "expired" } };

    it("keeps its lock after success, and has a result only if it was dispatched", async () => {
      const One = defineJob("One", (id) => id, throttled);
      await serve({ jobs: [One], concurrency: 1 });
      await One.performAsync(1);
      assert.equal(await One.dispatch(2).wait(), 2);
      assert.equal(await One.dispatch(2).wait(), 2);
      await assert.rejects(One.dispatch(1).wait(), { name: "RunNotFoundError" });
    });

    it("is the only kind that a remote job can be", async () => {
      assert.throws(() => remoteJob("Charge", { unique }), /Charge runs elsewhere.*until: "expired"/);
      assert.throws(() => remoteJob("Charge").set({ unique: { for: "1m", until: "start" } }), /runs elsewhere/);
      const Charge = remoteJob("Charge", throttled);
      assert.deepEqual(await werePushed([Charge.performAsync(1), Charge.performAsync(1)]), [true, false]);
    });
  });

  it("refuses bad options where it is defined", () => {
    const define = (options) => () => defineJob("One", nothing, options);
    assert.throws(define({ unique: true }), /"unique" must be an object such as \{ for: "10m" \}/);
    assert.throws(define({ unique: {} }), /"unique.for" is required/);
    assert.throws(define({ unique: { for: "0s" } }), /"unique.for" must be a duration from "1ms"/);
    assert.throws(define({ unique: { for: "1m", until: "done" } }), /"unique.until" must be/);
    assert.throws(define({ unique, debounce: "1s" }), /cannot be combined/);
  });

  it("refuses a key or arguments that cannot be compared", async () => {
    const keyed = (key) => defineJob("One", nothing, { unique: { for: "1m", key } }).performAsync({});
    await assert.rejects(
      keyed(({ id }) => id),
      /key function must return/,
    );
    await assert.rejects(
      keyed(async () => 1),
      /cannot be async/,
    );
    await assert.rejects(
      keyed(() => new Date()),
      /key is a Date/,
    );
    const cycle = {};
    cycle.self = cycle;
    await assert.rejects(defineJob("One", nothing, { unique }).performAsync(cycle), /is a cycle/);
  });
});
