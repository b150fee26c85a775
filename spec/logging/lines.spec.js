import assert from "node:assert/strict";
import { EventEmitter } from "node:events";
import { currentJob, defineJob, logger, push, withLogContext } from "ts-sidekiq";
import { eventually } from "../support/eventually.js";
import { useRedis } from "../support/redis.js";
import { makeDue, serve, waitForEntries } from "../support/server.js";
import { useOwnLogger } from "./capture.js";

const TAGS = { request_id: "r-1", user_id: 7 };

describe("the log of a job", () => {
  const redis = useRedis();
  let lines, texts;
  beforeEach(() => ({ lines, texts } = useOwnLogger()));

  const lineOf = (msg, jid) => eventually(() => lines.find((line) => line.msg === msg && line.jid === jid) ?? false);

  it("starts with the enqueue line, which has the job's id and the request's tags", async () => {
    const jid = await withLogContext(TAGS, () => push({ class: "Any", args: ["secret"] }));
    assert.deepEqual(lines, [{ level: 20, ...TAGS, job_id: jid, class: "Any", msg: "queued for later execution" }]);
  });

  it("has no enqueue line for a push that failed", async () => {
    await redis.client.set("queue:default", "text");
    await assert.rejects(push({ class: "Any", args: [] }));
    assert.deepEqual(lines, []);
  });

  it("has start, the job's own lines and done, and never its arguments", async () => {
    const Work = defineJob("Work", () => logger.info("working"));
    await serve({ jobs: [Work] });
    const jid = await withLogContext(TAGS, () => Work.performAsync("secret"));
    const { elapsed } = await lineOf("done", jid);
    const fields = { level: 30, ...TAGS, jid, class: "Work", queue: "default" };
    assert.deepEqual(
      lines.filter((line) => line.jid === jid),
      [
        { ...fields, msg: "start" },
        { ...fields, msg: "working" },
        { ...fields, elapsed, msg: "done" },
      ],
    );
    assert.ok(elapsed >= 0 && elapsed < 30);
    assert.doesNotMatch(texts.join(""), /secret/);
  });

  it("carries the tags through promotion, a retry and two generations", async () => {
    const Leaf = defineJob("Leaf", () => assert.equal(currentJob().attempt, 2, "not yet"));
    const Middle = defineJob("Middle", () => withLogContext({ step: 2 }, () => Leaf.performAsync()));
    const Root = defineJob("Root", () => Middle.performAsync());
    const root = await withLogContext(TAGS, () => Root.performIn("50ms"));
    await serve({ jobs: [Root, Middle, Leaf] });

    const fail = await eventually(() => lines.find(({ msg }) => msg === "fail") ?? false);
    await waitForEntries(redis, "retry", 1);
    await makeDue(redis, "retry");
    const done = await lineOf("done", fail.jid);

    assert.deepEqual([fail.level, fail.class, typeof fail.elapsed], [30, "Leaf", "number"]);
    assert.match(fail.err.message, /not yet/);
    assert.equal(done.step, 2);
    assert.equal((await lineOf("start", done.parent_jid)).parent_jid, root);
    for (const { request_id, user_id } of lines.filter((line) => line.class))
      assert.deepEqual({ request_id, user_id }, TAGS);
  });

  it("keeps the tags on the job's logger where the async context is lost", async () => {
    const events = new EventEmitter();
    const Listen = defineJob("Listen", () => {
      const { logger } = currentJob();
      events.once("later", () => logger.info("heard"));
    });
    await serve({ jobs: [Listen] });
    const jid = await withLogContext(TAGS, () => Listen.performAsync());
    await lineOf("done", jid);
    events.emit("later");
    assert.equal((await lineOf("heard", jid)).request_id, "r-1");
  });

  it("follows the job's logLevel, for that job alone", async () => {
    const Chatty = defineJob("Chatty", () => logger.child({}).debug("detail"));
    logger.level = "info";
    await serve({ jobs: [Chatty] });
    const [quiet, loud, plain] = await Promise.all(
      ["warn", "debug", undefined].map((logLevel) => Chatty.set({ logLevel }).performAsync()),
    );
    await lineOf("done", plain);
    const messagesOf = (jid) => lines.filter((line) => line.jid === jid).map(({ msg }) => msg);
    assert.deepEqual([quiet, loud, plain].map(messagesOf), [[], ["start", "detail", "done"], ["start", "done"]]);
  });

  it("bounds the tags that a payload arrives with, and keeps them from forging its labels", async () => {
    await serve({ jobs: [defineJob("Work", () => {})] });
    const log_context = { jid: "forged", level: 60, note: "x".repeat(1e5) };
    const jid = await push({ class: "Work", args: [], request_id: "r".repeat(1e5), log_context });
    const { level, request_id, note } = await lineOf("done", jid);
    assert.deepEqual([level, request_id.length, note.length], [30, 255, 4_096]);
  });

  it("is preceded by ready, which says where the worker is", async () => {
    await serve({ jobs: [defineJob("Work", () => {})] });
    const ready = lines.find(({ msg }) => msg === "ready");
    assert.match(ready.identity, /:\d+:[0-9a-f]{12}$/);
    assert.deepEqual([ready.queues, ready.concurrency], [["default"], 10]);
    assert.match(JSON.stringify(ready), new RegExp(`127.0.0.1:${redis.port}.*"db":0`));
  });
});
