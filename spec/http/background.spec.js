import assert from "node:assert/strict";
import { getRequestListener } from "@hono/node-server";
import express from "express";
import { Hono } from "hono";
import { backgroundHandler, backgroundService, defineJob, entity, httpQueue, logger, withLogContext } from "ts-sidekiq";
import { eventually } from "../support/eventually.js";
import { listen } from "../support/port.js";
import { useRedis } from "../support/redis.js";
import { captureLogs, serve, waitForEntries } from "../support/server.js";
import { newSecret } from "./receiver.js";

describe("a backgroundService over HTTP", () => {
  const redis = useRedis();
  const secret = newSecret();
  const Followup = defineJob("Followup", () => {});
  let calls;
  beforeEach(() => (calls = []));

  class Customer {
    constructor(id) {
      this.id = id;
    }
    refer(friend, terms) {
      calls.push([this.id, friend instanceof Customer && friend.id, terms]);
      return { at: new Date(0), ids: new Set([this.id]) };
    }
    async follow() {
      logger.info("following");
      await Followup.performAsync();
    }
    fail() {
      throw new RangeError("too high");
    }
    unsendable() {
      calls.push("unsendable");
      return { act() {} };
    }
  }

  /** `mount` makes the app's listener from the handler. */
  async function open(mount = (handler) => handler, receiverSecret = secret) {
    let listener;
    const url = await listen((request, response) => listener(request, response));
    const queue = httpQueue("calls", { baseUrl: url, secret });
    const methods = ["refer", "follow", "fail", "unsendable"];
    const entities = () => ({
      Customer: entity(Customer, { methods, id: ({ id }) => id, find: (id) => (id > 0 ? new Customer(id) : null) }),
    });
    const background = backgroundService(entities, { via: queue });
    listener = mount(backgroundHandler(background, { secret: receiverSecret }));
    await serve({ jobs: [background, queue], queues: ["calls"] });
    return { background, queue, url };
  }

  const apps = {
    "node:http": (handler) => handler,
    Express: (handler) => express().post("/background", handler).use(express.json()),
    "Express, behind express.raw": (handler) =>
      express()
        .use(express.raw({ type: "*/*" }))
        .post("/background", handler),
    Hono: (handler) => {
      const app = new Hono().post("/background", ({ req }) => handler.fetch(req.raw));
      return getRequestListener(app.fetch, { overrideGlobalObjects: false });
    },
  };
  for (const [name, mount] of Object.entries(apps)) {
    it(`replays a call in ${name}, and gives its result`, async () => {
      const { background } = await open(mount);
      await background(new Customer(1)).refer(new Customer(2), 2n ** 62n);
      await eventually(() => assert.deepEqual(calls, [[1, 2, 2n ** 62n]]));

      assert.deepEqual(await background.dispatch(new Customer(3)).refer().wait(), {
        at: new Date(0),
        ids: new Set([3]),
      });
    });
  }

  it("carries the request id and the jid into the method's logs and jobs", async () => {
    const logs = captureLogs();
    const { background } = await open();
    const jid = await withLogContext({ request_id: "r-1" }, () => background(new Customer(1)).follow());

    const child = JSON.parse(await eventually(() => redis.client.lIndex("queue:default", 0)));
    const line = logs.find(({ msg }) => msg === "following");
    assert.deepEqual([child.request_id, child.parent_jid, line.request_id, line.jid], ["r-1", jid, "r-1", jid]);
  });

  it("retries with the method's own error", async () => {
    const { background } = await open();
    await background(new Customer(1)).fail();

    const [{ job }] = await waitForEntries(redis, "retry", 1);
    assert.deepEqual(
      [job.error_class, job.error_message],
      ["RangeError", "POST /background was answered with 500: too high"],
    );
  });

  it("tells a waiter at once of an entity that is gone", async () => {
    const { background } = await open();
    await assert.rejects(background.dispatch(new Customer(-1)).refer().wait(), /Customer.*-1/);
    await waitForEntries(redis, "dead", 1, (job) => job.error_class === "EntityNotFoundError");
  });

  it("does not repeat a call whose result cannot be sent", async () => {
    const { background } = await open();
    await assert.rejects(
      background.dispatch(new Customer(1)).unsendable().wait(),
      /ran, but its result cannot be sent: act is a function/,
    );
    assert.deepEqual([calls, await redis.client.zCard("retry")], [["unsendable"], 0]);
  });

  it("calls nothing for a request that is unsigned, wrongly signed, or an ordinary task", async () => {
    const body = { call: ["Customer#refer", 1], awaited: false };
    const wrong = await open(undefined, newSecret());
    await wrong.background(new Customer(1)).refer();
    await waitForEntries(redis, "retry", 1, (job) => /401: .*signature does not match/.test(job.error_message));
    await wrong.queue.add("/background", body);
    await waitForEntries(redis, "retry", 2, (job) => job.error_message.includes("401"));

    assert.equal((await fetch(wrong.url, { method: "POST", body: JSON.stringify(body) })).status, 401);
    assert.equal((await fetch(wrong.url)).status, 405);
    assert.deepEqual(calls, []);
  });

  it("does not take a task that is rightly signed for a call", async () => {
    const { queue } = await open();
    await queue.add("/background", { call: ["Customer#refer", 1], awaited: false });

    await waitForEntries(redis, "retry", 1, (job) => job.error_message.includes("401"));
    assert.deepEqual(calls, []);
  });

  it("stops reading a body that no call could have", async () => {
    const { background } = await open();
    const headers = {
      "webhook-id": "call_1",
      "webhook-timestamp": String(Math.floor(Date.now() / 1000)),
      "webhook-signature": "v1,x",
    };
    const body = new ReadableStream({ pull: (stream) => stream.enqueue(new Uint8Array(1_000_000)) });
    const request = new Request("http://app.example/", { method: "POST", headers, body, duplex: "half" });

    assert.equal((await backgroundHandler(background, { secret }).fetch(request)).status, 413);
  });

  it("says so when a body parser got there first", async () => {
    const { background } = await open((handler) => express().use(express.json()).post("/background", handler));
    await background(new Customer(1)).refer();

    await waitForEntries(redis, "retry", 1, (job) => /Mount it before any body parser/.test(job.error_message));
  });
});
