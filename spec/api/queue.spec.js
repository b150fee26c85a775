import assert from "node:assert/strict";
import { Client, defineJob } from "ts-sidekiq";
import { Queue } from "ts-sidekiq/api";
import { startServer } from "ts-sidekiq/server";
import { onCleanup } from "../support/cleanup.js";
import { eventually } from "../support/eventually.js";
import { range } from "../support/range.js";
import { startRedis, useRedis } from "../support/redis.js";
import { collect, enqueue, jidOf, job } from "./fixtures.js";

const numbers = (entries) => entries.map(({ args }) => args[0]);

describe("Queue", () => {
  const redis = useRedis();
  const fill = (count) =>
    enqueue(
      redis,
      "default",
      range(count).map((number) => job(number)),
    );

  it("lists the queues by name, with their sizes", async () => {
    await enqueue(redis, "low", [job(1)]);
    await fill(3);
    const queues = await Queue.all();
    assert.deepEqual(
      queues.map(({ name }) => name),
      ["default", "low"],
    );
    assert.deepEqual(await Promise.all(queues.map((queue) => queue.size())), [3, 1]);
  });

  it("reads latency from the oldest job, in either unit", async () => {
    await enqueue(redis, "old", [job(1, { enqueued_at: Date.now() / 1000 - 600 }), job(2)]);
    await enqueue(redis, "new", [job(1, { enqueued_at: Date.now() - 600_000 })]);
    await enqueue(redis, "junk", ["{oops"]);
    for (const name of ["old", "new"]) assert.equal(Math.floor((await new Queue(name).latency()) / 100), 6);
    for (const name of ["junk", "none"]) assert.equal(await new Queue(name).latency(), 0);
  });

  it("pages from either end", async () => {
    await fill(5);
    const page = async (options) => numbers((await new Queue().page(options)).entries);
    assert.deepEqual(await page({ offset: 1, count: 2 }), [3, 2]);
    assert.deepEqual(await page({ offset: 3, count: 9, reverse: true }), [3, 4]);
    assert.deepEqual(await page({ offset: 9, reverse: true }), []);
  });

  it("gives each job once while jobs are pushed, taken and deleted", async () => {
    await fill(3_500);
    const seen = [];
    for await (const entry of new Queue()) {
      seen.push(entry.args[0]);
      if (entry.args[0] % 7 === 0) assert.equal(await entry.delete(), true);
      if (entry.args[0] % 350 === 0)
        await enqueue(
          redis,
          "default",
          range(20).map(() => job(-1)),
        );
      if (entry.args[0] === 3_000) await redis.client.rPopCount("queue:default", 100);
    }
    assert.deepEqual(seen, range(3_500).slice(100).toReversed());
  });

  it("reads large jobs a few at a time, and all of them", async () => {
    await enqueue(
      redis,
      "default",
      range(8).map((number) => job(number, { pad: "x".repeat(1_500_000) })),
    );
    assert.deepEqual(numbers((await new Queue().page()).entries), range(8).toReversed());
  });

  it("finds a job by jid, and not one that only mentions it", async () => {
    await fill(1_500);
    await enqueue(redis, "default", [job(9_999, { parent_jid: jidOf(3) })]);
    assert.deepEqual((await new Queue().findJob(jidOf(3))).args, [3]);
    assert.equal(await new Queue().findJob(jidOf(5_000)), undefined);
  });

  it("gets a job by id after others were pushed, and deletes it once", async () => {
    await fill(3);
    const { id } = await new Queue().findJob(jidOf(1));
    await enqueue(
      redis,
      "default",
      range(2_500).map(() => job(-1)),
    );
    const entry = await new Queue().get(id);
    assert.deepEqual([entry.jid, await entry.delete(), await entry.delete()], [jidOf(1), true, false]);
    assert.equal(await new Queue().get(id), undefined);
    assert.equal(await new Queue().get("nonsense"), undefined);
  });

  it("clears, and leaves no key behind", async () => {
    await fill(2_500);
    assert.equal(await new Queue().clear(), 2_500);
    assert.deepEqual(await redis.client.keys("*"), []);
    assert.equal(await new Queue().clear(), 0);
    assert.deepEqual(await collect(new Queue()), []);
  });

  it("keeps a Node worker from a paused queue until it is resumed", async () => {
    const ran = [];
    const Note = defineJob("Note", (word) => void ran.push(word));
    assert.deepEqual([await new Queue("first").pause(), await new Queue("first").pause()], [true, false]);
    await Note.set({ queue: "first" }).performAsync("first");
    await Note.set({ queue: "second" }).performAsync("second");
    const server = await startServer({ jobs: [Note], queues: ["first", "second"], concurrency: 1 });
    onCleanup(() => server.stop());

    await eventually(() => ran.length);
    assert.deepEqual([ran, await new Queue("first").isPaused()], [["second"], true]);
    await new Queue("first").unpause();
    await eventually(() => ran.includes("first"));
    await server.stop();
  });

  it("looks at another Redis through a client", async () => {
    const other = await startRedis();
    const client = new Client({ redis: { url: other.url } });
    await client.push({ class: "Far", args: [] });
    const [queue] = await Queue.all({ client });
    assert.deepEqual([await queue.size(), await new Queue().size()], [1, 0]);
  });
});
