import assert from "node:assert/strict";
import { remoteJob } from "ts-sidekiq";
import { configuredClient } from "#lib/client/client.js";
import { exchange } from "#lib/redis/exchange.js";
import { handBack } from "#lib/redis/hand-back.js";
import { fleet } from "#lib/redis/keys.js";
import { startAsFetched } from "#lib/redis/results/start.js";
import { results } from "#lib/results/feature.js";
import { useRedis } from "../support/redis.js";

describe("dispatched jobs that a blocked worker hands back", () => {
  const redis = useRedis();

  it("are queued again, unless they were cancelled meanwhile", async () => {
    const Report = remoteJob("Report");
    const runs = [await Report.dispatch(), await Report.dispatch()];
    const states = () => Promise.all(runs.map(async (run) => (await run.status()).state));
    const { connection } = configuredClient();
    await redis.client.hSet(fleet.inFlight("owner"), "turn", "a");
    const demand = { count: 2, queues: [{ name: "default", share: 2 }], screen: startAsFetched };
    await exchange(connection, { identity: "owner", turn: "a", nextTurn: "b", settlements: [], firstSlot: 1, demand });
    assert.deepEqual(await states(), ["running", "running"]);

    await runs[1].cancel();
    await handBack(connection, "owner", [1, 3], [results.handedBack]);
    assert.deepEqual(await states(), ["queued", "cancelled"]);
    assert.equal(await redis.client.lLen("queue:default"), 2);
  });
});
