import assert from "node:assert/strict";
import { defineJob } from "ts-sidekiq";
import { eventually } from "../support/eventually.js";
import { startProxy } from "../support/proxy.js";
import { useRedis } from "../support/redis.js";
import { work } from "../support/server.js";

describe("an idle worker, whose next fetch waits in Redis", () => {
  const redis = useRedis();
  let ran, proxy;
  const Note = defineJob("Note", (name) => void ran.push(name));
  const processed = (count) => eventually(async () => (await redis.client.get("stat:processed")) === String(count));

  /** A command that waits behind a blocked one stays in the client's query buffer. */
  const lurking = () =>
    eventually(async () => (await redis.client.clientList()).some(({ cmd, qbuf }) => cmd === "blmove" && qbuf > 0));

  async function start(options) {
    [ran, proxy] = [[], await startProxy(redis)];
    const server = await work([Note], { redis: { url: proxy.url }, ...options });
    await lurking();
    return server;
  }

  it("holds one job of a burst before it has heard of any, and runs it once if that reply is lost", async () => {
    await start();
    proxy.swallow();
    await Note.performBulk([["first"], ["second"]]);
    assert.equal(await redis.client.lLen("queue:default"), 1);
    proxy.heal();
    proxy.cut();
    await processed(2);
    assert.deepEqual(ran, ["first", "second"]);
  });

  it("runs each job once when another fetch overtakes that one", async () => {
    await start({ queues: ["first", "second"] });
    const names = [];
    for (let round = 0; round < 40; round++) {
      const queues = round % 2 ? ["first", "second"] : ["second", "first"];
      names.push(...queues.map((queue) => `${queue} ${round}`));
      await Promise.all(queues.map((queue) => Note.set({ queue }).performAsync(`${queue} ${round}`)));
      await processed(names.length);
    }
    assert.deepEqual(ran.toSorted(), names.toSorted());
  });

  it("puts that job back if it stops before the reply", async () => {
    const server = await start({ timeout: "10s" });
    proxy.delay(300);
    await Note.performAsync("unheard");
    await server.stop();
    assert.deepEqual([ran, await redis.client.lLen("queue:default")], [[], 1]);
    assert.deepEqual(await redis.client.keys("ts-sidekiq:in-flight:*"), []);
  });

  it("leaves a queue alone that has been paused since", async () => {
    await start();
    await redis.client.sAdd("paused", "default");
    await Note.performAsync("paused");
    assert.equal(await redis.client.lLen("queue:default"), 1);
    await redis.client.sRem("paused", "default");
    await processed(1);
  });
});
