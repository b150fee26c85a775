import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:net";
import { defineJob } from "ts-sidekiq";
import { onCleanup } from "../support/cleanup.js";
import { eventually } from "../support/eventually.js";
import { HOST } from "../support/port.js";
import { useRedis } from "../support/redis.js";
import { serve } from "../support/server.js";
import { runCli, spawnCli } from "../support/worker.js";
import { enqueue, JOBS, leftovers, newGate, newHealthPort, startSteady } from "./fleet.js";

describe("the health port", () => {
  const redis = useRedis();

  it("follows a worker through its boot, an outage and quiet, and calls it live throughout", async () => {
    const [health, gate] = [await newHealthPort(), await newGate()];
    const worker = spawnCli(redis, [...JOBS, ...health.flags], { env: { BOOT_GATE: gate.path } });
    const expect = async (state, status) => {
      assert.equal((await health.untilState(state)).status, status);
      assert.equal((await health.get("/live")).status, 200);
    };

    await expect("starting", 503);
    gate.open();
    await expect("working", 200);
    await redis.stop();
    await expect("redis unavailable", 503);
    await redis.restart();
    await expect("working", 200);
    worker.signal("SIGTSTP");
    await expect("quiet", 503);

    assert.equal((await health.get("/nothing")).status, 404);
    assert.equal((await health.get("/live", { method: "POST" })).status, 405);
    assert.equal((await worker.stop()).code, 0);
  });

  it("answers while a handler blocks the event loop", async () => {
    const [health, gate] = [await newHealthPort(), await newGate()];
    const worker = await startSteady(redis, health.flags);
    await enqueue("Blocking", gate.path);
    await worker.waitForLog({ msg: "began" });

    assert.equal((await health.untilState("blocked")).status, 503);
    assert.equal((await health.get("/live")).status, 200);
    gate.open();
    await health.untilState("working");
  });

  it("shows handlers that outlive their timeout, and is not live once they hold every slot", async () => {
    const [health, gate] = [await newHealthPort(), await newGate()];
    const worker = await startSteady(redis, ["-c", "2", ...health.flags]);
    await enqueue("Overstaying", gate.path);
    await worker.waitForLog({ msg: "aborted" });
    await eventually(async () => assert.equal(await redis.client.zCard("retry"), 1));
    const { busy, overdue } = (await health.untilState("working")).workers[0];
    assert.deepEqual({ busy, overdue }, { busy: 1, overdue: 1 });

    await enqueue("Overstaying", gate.path);
    const jid = await enqueue("Quick");
    await health.untilState("stuck");
    await eventually(async () => assert.equal((await health.get("/live")).status, 503));
    assert.equal(await redis.client.lLen("queue:default"), 1);

    gate.open();
    await worker.waitForLog({ msg: "done", jid });
    await health.untilState("working");
  });

  it("is an option of startServer, and closes with it", async () => {
    const health = await newHealthPort();
    const server = await serve({
      jobs: [defineJob("Idle", () => {})],
      healthPort: health.port,
      healthHost: HOST,
    });
    assert.equal((await health.untilState("working")).workers[0].pid, process.pid);
    await server.stop();
    await assert.rejects(health.get("/live"), /fetch failed/);
  });

  for (const flags of [[], ["--processes", "2"]]) {
    it(`refuses to boot when the port is taken${flags.length > 0 ? ", under a supervisor too" : ""}`, async () => {
      const health = await newHealthPort();
      const squatter = createServer().listen(health.port, HOST);
      onCleanup(() => squatter.close());
      await once(squatter, "listening");

      const { code, stderr } = await runCli(redis, [...JOBS, ...health.flags, ...flags]);
      assert.equal(code, 1);
      assert.match(
        stderr,
        /^ts-sidekiq: Cannot open the health port: .*EADDRINUSE.*Choose another port or address\.\n$/,
      );
      assert.deepEqual(await leftovers(redis), []);
    });
  }
});
