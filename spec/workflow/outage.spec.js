import assert from "node:assert/strict";
import { pino } from "pino";
import { defineJob, RunNotFoundError, WaitTimeoutError } from "ts-sidekiq";
import { eventually } from "../support/eventually.js";
import { useRedis } from "../support/redis.js";
import { gate, work } from "../support/server.js";
import { workflow } from "./support.js";

describe("waiting while Redis goes away", () => {
  const redis = useRedis({ configure: { logger: pino({ enabled: false }) } });
  const Echo = defineJob("Echo", (value) => value);

  it("ends at the timeout", async () => {
    const run = await Echo.dispatch(1);
    await redis.stop();
    await assert.rejects(run.wait("300ms"), WaitTimeoutError);
  });

  it("ends when Redis comes back empty", async () => {
    const run = await Echo.dispatch(1);
    const rejected = assert.rejects(run.wait(), RunNotFoundError);
    await redis.restart({ keepData: false });
    await rejected;
  });

  it("repeats no step that ended during the outage, and pushes the child after it", async () => {
    const [began, away] = [gate(), gate()];
    let steps = 0;
    const Flow = workflow(async (flow) =>
      Echo.dispatch(await flow.step("count", () => (began.resolve(), steps++, away))).wait(),
    );
    await work([Flow, Echo]);
    const run = await Flow.dispatch();
    await began;
    await redis.stop();
    away.resolve("kept");
    await redis.restart();
    assert.deepEqual([await run.wait(), steps], ["kept", 1]);
  });

  it("holds no slot for a workflow whose journal was lost", async () => {
    const [began, away] = [gate(), gate()];
    const Flow = workflow(async (flow) =>
      Echo.dispatch(await flow.step("pause", () => (began.resolve(), away))).wait(),
    );
    const server = await work([Flow, Echo], { concurrency: 1 });
    await Flow.dispatch();
    await began;
    await redis.restart({ keepData: false });
    away.resolve();
    assert.equal(await (await eventually(() => Echo.dispatch("next"))).wait(), "next");
    await eventually(() => assert.equal(server.health().busy, 0));
  });
});
