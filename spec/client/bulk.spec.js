import assert from "node:assert/strict";
import { BulkPushError, float, PushError, pushBulk, remoteJob, withLogContext } from "ts-sidekiq";
import { queued, scheduled } from "../support/queues.js";
import { useRedis } from "../support/redis.js";
import { configureForTest } from "../support/server.js";

const Plain = remoteJob("Plain");
const rowsOf = (length) => Array.from({ length }, (_, index) => [index]);

describe("a bulk", () => {
  const redis = useRedis();

  function useMiddleware(middleware) {
    configureForTest({ clientMiddleware: [middleware] });
  }

  async function countPushCommands() {
    return Number(/cmdstat_lpush:calls=(\d+)/.exec(await redis.client.info("commandstats"))[1]);
  }

  it("writes the same payloads as single pushes do", async () => {
    const job = Plain.set({ queue: 'a "queue"', retry: 3, tags: ['"args":[],"jid":"'] });
    const rows = [[], [2n ** 63n, float(1), undefined], [{ text: "é\n" }]];
    await withLogContext({ request_id: "r-1", user: 7 }, async () => {
      await job.performBulk(rows);
      for (const row of rows) await job.performAsync(...row);
    });
    const texts = await redis.client.lRange('queue:a "queue"', 0, -1);
    const alike = texts.map((text) => text.replace(/"jid":"\w{24}"/, "").replaceAll(/_at":\d+\.\d{3}/g, ""));
    assert.deepEqual(alike.slice(3), alike.slice(0, 3));
    assert.equal(new Set(texts).size, 6);
  });

  it("gives a jid for each row, and keeps their order", async () => {
    const jids = await Plain.performBulk(rowsOf(3_500));
    const jobs = await queued(redis);
    assert.deepEqual(
      jobs.map(({ args }) => args),
      rowsOf(3_500),
    );
    assert.deepEqual(
      jobs.map(({ jid }) => jid),
      jids,
    );
  });

  it("may be empty", async () => {
    assert.deepEqual(await Plain.performBulk([]), []);
    assert.equal(await redis.client.dbSize(), 0);
  });

  it("goes in chunks, and never holds the event loop for more than a few of them", async () => {
    let read = 0;
    let most = 0;
    const rows = rowsOf(30_000).map(() => [
      Object.defineProperty({}, "id", { enumerable: true, get: () => ++read && 1 }),
    ]);
    let turn = setImmediate(function count() {
      [most, read] = [Math.max(most, read), 0];
      turn = setImmediate(count);
    });
    await Plain.performBulk(rows).finally(() => clearImmediate(turn));
    assert.equal(await countPushCommands(), 30);
    assert.ok(most <= 10_000, `${most} reads in one turn`);
  });

  it("makes smaller chunks of larger rows", async () => {
    await Plain.performBulk(Array(12).fill(["x".repeat(1024 * 1024)]));
    assert.equal(await countPushCommands(), 6);
  });

  it("is refused whole for one bad row, which is named", async () => {
    await assert.rejects(
      Plain.performBulk([...rowsOf(2_500), [{ when: new Date() }]]),
      /row 2500 of Plain: args\[0\]\.when is a Date/,
    );
    await assert.rejects(Plain.performBulk([[1], 2]), /row 1 of Plain: each row is an array/);
    await assert.rejects(Plain.performBulk([[1], ["€".repeat(6e6)]]), /row 1 of Plain: the payload is larger/);
    await assert.rejects(Plain.performBulk("ab"), /a bulk is an array of argument lists/);
    await assert.rejects(pushBulk({ class: "Any", args: [[1]], jid: "a" }), /cannot share a jid/);
    assert.equal(await redis.client.dbSize(), 0);
  });

  it("is scheduled at one time, or at a time for each row", async () => {
    const due = Date.now() + 60_000;
    await pushBulk({ class: "Any", args: [[0], [0]], at: new Date(due) });
    await pushBulk({ class: "Any", args: [[1], [2], [3]], at: [new Date(due + 1_000), due + 2_000, new Date(0)] });
    const entries = (await scheduled(redis)).map(({ job, at }) => [job.args[0], at - due]);
    assert.deepEqual(entries, [
      [0, 0],
      [0, 0],
      [1, 1_000],
      [2, 2_000],
    ]);
    assert.deepEqual((await queued(redis))[0].args, [3]);
    await assert.rejects(pushBulk({ class: "Any", args: [[1], [2]], at: [due] }), /"at" has 1 times for 2 rows/);
    await assert.rejects(pushBulk({ class: "Any", args: [[1]], at: ["soon"] }), /"at.0" must be a valid Date/);
  });

  it("is scheduled through a handle too", async () => {
    const at = [1, 2].map((hours) => new Date(Date.now() + hours * 3_600_000));
    await Plain.performBulk([[0], [1]], { at });
    await Plain.performBulk([[1]], { at: at[1] });
    assert.deepEqual(
      (await scheduled(redis)).map(({ job, at }) => [job.args[0], at]),
      [
        [0, +at[0]],
        [1, +at[1]],
        [1, +at[1]],
      ],
    );
    await assert.rejects(Plain.performBulk([[0]], { at: [60] }), /Pass a valid Date/);
    await assert.rejects(Plain.performBulk([[0]], { in: "5m" }), /Plain.performBulk: "in" is not an option/);
  });

  it("has null for a row that middleware stopped", async () => {
    useMiddleware((job, next) => job.args[0] !== 1 && next());
    const jids = await Plain.performBulk(rowsOf(3));
    const [first, last] = await queued(redis);
    assert.deepEqual(jids, [first.jid, null, last.jid]);
  });

  it("stops at a failure, and says which rows were pushed", async () => {
    await redis.client.set("queue:broken", "text");
    useMiddleware((job, next) => {
      if (job.args[0] === 1_500) job.queue = "broken";
      return next();
    });
    const error = await Plain.performBulk(rowsOf(10_000)).then(assert.fail, (error) => error);
    const jids = (await queued(redis)).map(({ jid }) => jid);
    assert.ok(error instanceof BulkPushError && error.rows[1_500] instanceof PushError);
    assert.deepEqual(error.rows.toSpliced(1_500, 1), jids);
    assert.ok(jids.length < 4_000);
    assert.match(error.message, new RegExp(`^${jids.length} of 10000 jobs were pushed`));
  });

  it("fails as a single push does when nothing went out", async () => {
    await redis.client.set("queue:default", "text");
    await assert.rejects(Plain.performBulk(rowsOf(3)), { name: "PushError", mayHaveBeenPushed: false });
  });
});
