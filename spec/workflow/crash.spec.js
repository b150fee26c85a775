import assert from "node:assert/strict";
import { Squares } from "../fixtures/workflow/jobs.js";
import { eventually } from "../support/eventually.js";
import { fixture } from "../support/files.js";
import { useRedis } from "../support/redis.js";
import { startWorker } from "../support/worker.js";

describe("a workflow whose worker goes away", () => {
  const redis = useRedis();
  const start = (queues, env) =>
    startWorker(
      redis,
      ["-r", fixture("workflow/jobs.js"), "--liveness", "1s", "-t", "1", ...queues.flatMap((name) => ["-q", name])],
      { env },
    );
  const count = (workers, fields) =>
    workers
      .flatMap(({ logs }) => logs)
      .filter((log) => Object.entries(fields).every(([name, value]) => log[name] === value)).length;

  for (const end of ["kill", "stop"]) {
    it(`resumes after a ${end} while it waits, and after another inside a step`, async () => {
      const first = await start(["default"]);
      const run = await Squares.dispatch(5);
      await eventually(async () => (await redis.client.lLen("queue:children")) === 5);
      await first[end]();

      const second = await start(["default", "children"], { HANG: "1" });
      await second.waitForLog({ msg: "summing" });
      await eventually(async () => (await redis.client.get("stat:processed")) === "6");
      await second[end]();

      const third = await start(["default", "children"]);
      assert.equal(await run.wait(), 30);
      await third.stop();
      const workers = [first, second, third];
      assert.deepEqual(
        [count(workers, { msg: "step began" }), await redis.client.mGet(["stat:processed", "stat:failed"])],
        [1, ["7", null]],
      );
    });
  }

  it("dispatches no child again when a frozen worker thaws", async () => {
    const frozen = await start(["default"]);
    const run = await Squares.dispatch(5);
    await frozen.waitForLog({ msg: "start" });
    frozen.signal("SIGSTOP");
    const other = await start(["default", "children"]);
    assert.equal(await run.wait(), 30);
    frozen.signal("SIGCONT");
    await frozen.waitForLog({ msg: /given up for dead/ });
    await Promise.all([frozen.stop(), eventually(async () => (await redis.client.get("stat:processed")) === "7")]);
    await other.stop();
    assert.deepEqual([await redis.client.get("stat:processed"), await redis.client.lLen("queue:children")], ["7", 0]);
  });
});
