import assert from "node:assert/strict";
import { defineJob, push, pushBulk } from "ts-sidekiq";
import { onCleanup } from "../support/cleanup.js";
import { eventually } from "../support/eventually.js";
import { useRedis } from "../support/redis.js";
import { gate, serve } from "../support/server.js";
import { enqueue, enqueueSilent, heldBy, leftovers, logsOf, newGate, startSteady, untilProcessed } from "./fleet.js";

/** Enough quick jobs that a worker is fetching far ahead when it reaches what is behind them. */
const RUN_UP = 5_000;

/** The most that it ever holds beyond its slots. */
const MOST_AHEAD = 800;

describe("fetching ahead", () => {
  const redis = useRedis();
  const enqueueMany = (count, name, ...args) =>
    Promise.all(Array.from({ length: count }, () => enqueue(name, ...args)));

  for (const runUp of [0, RUN_UP]) {
    it(`gives two workers 10 each of 20 slow jobs${runUp > 0 ? " that follow quick ones" : ""}`, async () => {
      const { path } = await newGate();
      const workers = await Promise.all([startSteady(redis), startSteady(redis)]);
      await Promise.all([enqueueSilent(runUp), enqueueMany(20, "Gated", path)]);
      await eventually(() =>
        assert.deepEqual(
          workers.map((worker) => logsOf(worker, "began").length),
          [10, 10],
        ),
      );
    });
  }

  it("puts back, in their order, the jobs that it has no slot for", async () => {
    const { path } = await newGate();
    await enqueueSilent(RUN_UP);
    await enqueueMany(2, "Gated", path);
    const behind = await enqueueSilent(50);
    const worker = await startSteady(redis, ["-c", "2"]);
    await worker.waitForLogs({ msg: "began" }, 2);
    await eventually(async () => {
      const queued = await redis.client.lRange("queue:default", 0, -1);
      assert.deepEqual(
        queued.map((text) => JSON.parse(text).jid),
        behind.toReversed(),
      );
    });
  });

  for (const runUp of [0, RUN_UP]) {
    it(`hands the jobs ${runUp > 0 ? "fetched ahead" : "of the same fetch"} to another worker while a handler blocks`, async () => {
      const blocker = await newGate();
      await enqueueSilent(runUp);
      await enqueue("Blocking", blocker.path);
      const behind = await enqueueMany(MOST_AHEAD, "Quick");
      const blocked = await startSteady(redis);
      await blocked.waitForLog({ msg: "began" });
      await eventually(async () => assert.equal(await redis.client.lLen("queue:default"), MOST_AHEAD));

      const other = await startSteady(redis, ["-c", "1"]);
      const began = await other.waitForLogs({ msg: "began" }, MOST_AHEAD);
      assert.deepEqual(
        began.map(({ jid }) => jid),
        behind,
      );
      blocker.open();
      await untilProcessed(redis, runUp + 1 + MOST_AHEAD);
      await Promise.all([blocked.stop(), other.stop()]);
      assert.equal(logsOf(blocked, "began").length, 1);
      assert.deepEqual(await leftovers(redis), []);
    });
  }

  it("keeps trying to hand them back while the handler blocks, if Redis does not take them at first", async () => {
    const blocker = await newGate();
    const allow = (rule) => redis.client.sendCommand(["ACL", "SETUSER", "default", rule]);
    await allow("-hkeys");
    onCleanup(() => allow("+hkeys"));
    await Promise.all([enqueue("Blocking", blocker.path), enqueueMany(5, "Quick")]);
    await (await startSteady(redis)).waitForLog({ msg: "began" });
    await redis.client.sendCommand(["ACL", "LOG", "RESET"]);
    await eventually(async () => (await redis.client.sendCommand(["ACL", "LOG"])).length);

    await allow("+hkeys");
    await eventually(async () => assert.equal(await redis.client.lLen("queue:default"), 5));
    blocker.open();
    await untilProcessed(redis, 6);
  });

  it("holds none of the jobs that it was going to start, once it is quiet", async () => {
    await enqueueSilent(6 * RUN_UP);
    const worker = await startSteady(redis);
    await eventually(async () => Number(await redis.client.get("stat:processed")) > RUN_UP, { interval: 1 });
    worker.signal("SIGTSTP");
    await worker.waitForLog({ msg: "quiet" });
    await eventually(async () => assert.deepEqual(await heldBy(redis, worker), []));
    assert.equal(
      Number(await redis.client.get("stat:processed")) + (await redis.client.lLen("queue:default")),
      6 * RUN_UP,
    );
  });

  describe("in a flood of quick jobs", () => {
    /** Starts a worker on a flood in `low`, and calls `act` from the job at which it is well under way. */
    async function flood(act, others = []) {
      const tally = { ran: 0, acted: gate() };
      const Drop = defineJob("Drop", () => {
        if (++tally.ran === RUN_UP) tally.acted.resolve(Promise.resolve(act(tally)).then(() => tally.ran));
      });
      await pushBulk({ class: "Drop", queue: "low", args: Array.from({ length: 6 * RUN_UP }, () => []) });
      tally.server = await serve({ jobs: [Drop, ...others], queues: ["high", "low"] });
      return tally;
    }

    it("starts a job of a higher queue after no more than it already holds", async () => {
      const urgent = gate();
      const Urgent = defineJob("Urgent", () => urgent.resolve(tally.ran));
      const tally = await flood(() => push({ class: "Urgent", queue: "high", args: [] }), [Urgent]);
      assert.ok((await urgent) - (await tally.acted) <= MOST_AHEAD + 10);
    });

    it("starts no more than it already holds from a queue that is paused", async () => {
      const tally = await flood(() => redis.client.sAdd("paused", "low"));
      const ranAtPause = await tally.acted;
      await eventually(async () => assert.equal(tally.ran + (await redis.client.lLen("queue:low")), 6 * RUN_UP));
      assert.ok(tally.ran - ranAtPause <= MOST_AHEAD + 10);
      await redis.client.del("paused");
      await untilProcessed(redis, 6 * RUN_UP);
    });

    it("starts none at all after quiet", async () => {
      const tally = await flood(({ server }) => server.quiet());
      await eventually(async () => assert.equal(await redis.client.lLen("queue:low"), 5 * RUN_UP));
      assert.equal(tally.ran, RUN_UP);
    });
  });
});
