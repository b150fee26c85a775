import assert from "node:assert/strict";
import { eventually } from "../support/eventually.js";
import { useRedis } from "../support/redis.js";
import { runCli } from "../support/worker.js";
import {
  enqueue,
  isAlive,
  JOBS,
  leftovers,
  LIVELY,
  logsOf,
  newGate,
  newHealthPort,
  startSteady,
  untilProcessed,
} from "./fleet.js";

const REPLACED = "a worker ended, and will be replaced";

describe("--processes", () => {
  const redis = useRedis();

  async function supervise(count, args = [], options) {
    const supervisor = await startSteady(redis, ["--processes", String(count), ...args], options);
    const pids = (await supervisor.waitForLogs({ msg: "ready" }, count)).map(({ pid }) => pid);
    return { supervisor, pids };
  }

  it("runs the workers, passes signals on, and ends with them", async () => {
    const [health, gate] = [await newHealthPort(), await newGate()];
    const { supervisor, pids } = await supervise(2, ["-c", "1", ...health.flags]);
    await Promise.all([enqueue("Gated", gate.path), enqueue("Gated", gate.path)]);
    const began = await supervisor.waitForLogs({ msg: "began" }, 2);
    assert.deepEqual(new Set(began.map(({ pid }) => pid)), new Set(pids));
    await eventually(async () =>
      assert.deepEqual(
        (await health.get("/ready")).workers.map(({ busy }) => busy),
        [1, 1],
      ),
    );

    supervisor.signal("SIGTTIN");
    await supervisor.waitForLogs({ msg: "running" }, 2);
    supervisor.signal("SIGTSTP");
    await supervisor.waitForLogs({ msg: "quiet" }, 2);
    assert.equal((await health.get("/ready")).status, 503);

    supervisor.signal("SIGTERM");
    await supervisor.waitForLogs({ msg: "stopping" }, 2);
    gate.open();
    assert.equal((await supervisor.waitForExit()).code, 0);
    assert.equal(logsOf(supervisor, "done").length, 2);
    assert.deepEqual(pids.filter(isAlive), []);
    assert.deepEqual(await leftovers(redis), []);
  });

  it("replaces a worker that is killed, whose job is then recovered", async () => {
    const gate = await newGate();
    const { supervisor, pids } = await supervise(1, LIVELY);
    const jid = await enqueue("Gated", gate.path);
    await supervisor.waitForLog({ msg: "began" });
    process.kill(pids[0], "SIGKILL");
    await supervisor.waitForLog({ msg: REPLACED, worker: pids[0], signal: "SIGKILL" });
    gate.open();
    assert.notEqual((await supervisor.waitForLog({ msg: "done", jid })).pid, pids[0]);
  });

  it("backs off from a worker that cannot boot again, and then gives up", async () => {
    const breaker = await newGate();
    const { supervisor, pids } = await supervise(2, [], { env: { BOOT_BREAKER: breaker.path } });
    breaker.open();
    process.kill(pids[0], "SIGKILL");

    assert.equal((await supervisor.waitForExit({ timeout: 55_000 })).code, 1);
    const delays = logsOf(supervisor, REPLACED).map(({ delay }) => delay);
    assert.equal(delays.length, 5);
    assert.ok(
      delays.every((delay, index) => index === 0 || delay > delays[index - 1]),
      `delays: ${delays.join()}`,
    );
    await supervisor.waitForLog({ msg: "stopped", pid: pids[1] });
  });

  it("tells a boot error once, and exits", async () => {
    const { code, stderr } = await runCli(redis, ["-r", "no-such-file.js", "--processes", "4"]);
    assert.equal(code, 1);
    assert.equal(stderr.match(/no such file/g).length, 1);
    assert.match(
      (await runCli(redis, [...JOBS, "--processes", "0"])).stderr,
      /--processes must be a whole number from 1/,
    );
  });

  it("replaces no worker once it is quiet", async () => {
    const { supervisor, pids } = await supervise(1);
    await supervisor.waitForLog({ msg: "supervising" });
    supervisor.signal("SIGTSTP");
    await supervisor.waitForLog({ msg: "quiet" });
    process.kill(pids[0], "SIGKILL");
    assert.equal((await supervisor.waitForExit()).code, 1);
    assert.equal(logsOf(supervisor, "ready").length, 1);
  });

  it("leaves no orphan when it is killed: the workers finish their jobs and stop", async () => {
    const gate = await newGate();
    const { supervisor } = await supervise(2);
    const jid = await enqueue("Gated", gate.path);
    await supervisor.waitForLog({ msg: "began", jid });
    supervisor.signal("SIGKILL");
    await eventually(async () => assert.equal(await redis.client.zCard("ts-sidekiq:leases"), 1));

    gate.open();
    await untilProcessed(redis, 1);
    // The workers share its stderr, so this waits for them too.
    await supervisor.waitForExit();
    assert.deepEqual(await leftovers(redis), []);
  });

  it("has a worker killed that a handler never lets stop, whether or not the supervisor lives to do it", async () => {
    const { path } = await newGate();
    const [patient, killed] = await Promise.all([1, 2].map(() => supervise(1, ["-c", "1", "-t", "0"])));
    await Promise.all([enqueue("Blocking", path), enqueue("Blocking", path)]);
    for (const { supervisor } of [patient, killed]) await supervisor.waitForLog({ msg: "began" });
    patient.supervisor.signal("SIGTERM");
    killed.supervisor.signal("SIGKILL");

    await patient.supervisor.waitForLog({ msg: "a worker did not stop in time, and was killed" });
    assert.equal((await patient.supervisor.waitForExit()).code, 1);
    assert.equal((await killed.supervisor.waitForExit()).signal, "SIGKILL");
  });

  it("keeps the workers' log lines whole", async () => {
    const { supervisor } = await supervise(2, ["-c", "1"]);
    await Promise.all(Array.from({ length: 20 }, () => enqueue("Chatty", 50)));
    await untilProcessed(redis, 20);
    await supervisor.stop();
    assert.equal(logsOf(supervisor, "chatter").length, 1_000);
  });
});
