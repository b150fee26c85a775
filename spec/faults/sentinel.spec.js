import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { eventually } from "../support/eventually.js";
import { freePort, HOST } from "../support/port.js";
import { startRedis } from "../support/redis.js";
import { runCli } from "../support/worker.js";
import {
  clientOf,
  JOBS,
  leftovers,
  logsOf,
  newGate,
  outlastLeases,
  startMember,
  untilProcessed,
  withRedisOptions,
} from "./fleet.js";

const QUICK = { class: "Quick", args: [] };

/** By default, a primary that is merely slow is not taken for dead. */
async function startDeployment(downAfterMs = 30_000) {
  const args = ["--requirepass", "data", "--masterauth", "data", "--repl-diskless-sync-delay", "0"];
  const primary = await startRedis({ args, client: { password: "data" } });
  const replica = await startRedis({
    args: [...args, "--replicaof", HOST, String(primary.port)],
    client: { password: "data" },
  });
  await eventually(async () => assert.match(await replica.client.info("replication"), /master_link_status:up/));
  const config = [
    "requirepass watch",
    `sentinel monitor jobs ${HOST} ${primary.port} 1`,
    "sentinel auth-pass jobs data",
    `sentinel down-after-milliseconds jobs ${downAfterMs}`,
    "sentinel failover-timeout jobs 3000",
  ];
  const sentinel = await startRedis({ config: config.join("\n"), args: ["--sentinel"], client: { password: "watch" } });
  await eventually(async () => {
    assert.match(
      JSON.stringify(await sentinel.client.sendCommand(["SENTINEL", "REPLICAS", "jobs"])),
      /master-link-status"[:,]"ok"/,
    );
  });

  // The first of them is down.
  const nodes = [await freePort(), sentinel.port].map((port) => ({ host: HOST, port }));
  const options = { password: "data", sentinel: { name: "jobs", nodes, password: "watch" } };
  return { primary, replica, sentinel, options };
}

describe("Sentinel", () => {
  it("takes workers through a failover with their jobs still their own", async () => {
    const { primary, replica, sentinel, options } = await startDeployment(1_000);
    const [client, gate] = [clientOf(options), await newGate()];
    const workers = await Promise.all([1, 2].map(() => startMember(sentinel, [], withRedisOptions(options))));
    const running = await client.push({ class: "Gated", args: [gate.path] });
    await client.push({ ...QUICK, at: new Date(Date.now() + 1_000) });
    await eventually(() => logsOf(workers, "began", running).length);
    await primary.client.set("stat:replicated", "yes");
    await eventually(() => replica.client.get("stat:replicated"));

    await primary.kill();
    for (const worker of workers) await worker.waitForLog({ msg: "Redis is back" });
    await client.push(QUICK);
    await outlastLeases(replica, workers[0], 1);
    gate.open();
    await untilProcessed(replica, 3);
    assert.equal(logsOf(workers, "began", running).length, 1);
    await Promise.all(workers.map((worker) => worker.stop()));
    assert.deepEqual(await leftovers(replica), []);
  });

  it("sends no push after a pause to a former primary that still takes writes", async () => {
    const { primary, replica, sentinel, options } = await startDeployment();
    const client = clientOf(options);
    await client.push(QUICK);
    await eventually(() => replica.client.lLen("queue:default"));
    await sentinel.client.sendCommand(["SENTINEL", "FAILOVER", "jobs"]);
    await Promise.all([sentinel.process.waitForLine("+switch-master"), sleep(2_000)]);

    const jids = await Promise.all([client.push(QUICK), client.push(QUICK)]);
    const queued = await replica.client.lRange("queue:default", 0, 1);
    assert.deepEqual(
      queued.map((text) => JSON.parse(text).jid),
      jids.toReversed(),
    );

    // Nor does it leave a primary that answers because the sentinels do not.
    await Promise.all([sentinel.kill(), primary.kill(), sleep(2_000)]);
    await client.push(QUICK);
    assert.equal(await replica.client.lLen("queue:default"), 4);
  });

  it("names a wrong name, a wrong password, and a sentinel that was taken for the server", async () => {
    const { sentinel, options } = await startDeployment();
    const pushWith = (changes) => clientOf({ ...options, sentinel: { ...options.sentinel, ...changes } }).push(QUICK);
    await assert.rejects(pushWith({ name: "other" }), /knows no primary of that name\. Check sentinel\.name/);
    await assert.rejects(pushWith({ password: "data" }), /WRONGPASS.*go under redis\.sentinel/);
    const { stderr } = await runCli(sentinel, JOBS, withRedisOptions({ password: "watch" }));
    assert.match(stderr, /is a sentinel\. List it under redis\.sentinel\.nodes/);
  });
});
