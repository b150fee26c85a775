import assert from "node:assert/strict";
import express from "express";
import { currentInteraction, defineJob, requestContext } from "ts-sidekiq";
import { Interactions } from "#lib/interactions/reader.js";
import { eventually } from "../support/eventually.js";
import { listen } from "../support/port.js";
import { useRedis } from "../support/redis.js";
import { captureLogs, gate } from "../support/server.js";

const Noop = defineJob("Noop", () => {});

async function serveApp(handler) {
  const origin = await listen(handler);
  return (path, options) => fetch(origin + path, options);
}

function ended(count) {
  return eventually(async () => {
    const { items } = await new Interactions().list();
    return items.length === count && items.every(({ state }) => state !== "running") && items.toReversed();
  });
}

describe("requestContext with interactions", () => {
  const redis = useRedis();

  it("records a request by its route and user, with its jobs and none of its content", async () => {
    const shops = express.Router().use(requestContext({ interactions: true }));
    shops.post("/customers/:name", express.json(), async (_, response) => {
      await Noop.performAsync();
      response.status(201).json(currentInteraction());
    });
    const request = await serveApp(
      express()
        .use(requestContext({ interactions: { user: ({ user }) => user.id } }))
        .use((incoming, _, next) => next(void (incoming.user = { id: 7 })))
        .use("/shops/:shop", shops),
    );
    const response = await request("/shops/12/customers/s3cret-name?token=s3cret", {
      method: "POST",
      headers: { "x-request-id": "r-1", "content-type": "application/json", cookie: "s3cret" },
      body: '{"card":"s3cret"}',
    });
    const name = "POST /shops/:id/customers/:name";
    const current = await response.json();
    assert.deepEqual([current.id, current.name, current.user], ["r-1", name, "7"]);
    const [found] = await ended(1);
    assert.deepEqual([found.id, found.name, found.user, found.state, found.tasks.total], ["r-1", name, "7", "done", 1]);
    assert.deepEqual(found.details, { method: "POST", status: 201 });
    assert.doesNotMatch(JSON.stringify(found), /s3cret/);
    assert.deepEqual(JSON.parse(await redis.client.rPop("queue:default")).interaction, {
      key: found.key,
      name,
      user: "7",
    });
  });

  it("follows the request's events in node:http, and keeps tokens out of its name", async () => {
    const context = requestContext({ interactions: true });
    const request = await serveApp((incoming, response) =>
      context(incoming, response, () =>
        incoming.resume().on("end", () => Noop.performAsync().then(() => response.end())),
      ),
    );
    await request("/v2/reset/Zk3p-QxT9w/ann@shop.example", { method: "POST", body: "x" });
    const [found] = await ended(1);
    assert.deepEqual([found.name, found.tasks.total], ["POST /v2/reset/:id/:id", 1]);
  });

  it("counts a 5xx and a dropped connection as failures, and skips what it is told to", async () => {
    const arrived = gate();
    const request = await serveApp(
      express()
        .use(requestContext({ interactions: { skip: ({ url }) => url === "/up" } }))
        .get("/hang", () => arrived.resolve())
        .get("/status/:code", ({ params }, response) => response.sendStatus(Number(params.code))),
    );
    assert((await request("/up")).headers.has("x-request-id"));
    await request("/status/404");
    await request("/status/503");
    const controller = new AbortController();
    void arrived.then(() => controller.abort());
    await assert.rejects(request("/hang", { signal: controller.signal }));
    assert.deepEqual(
      (await ended(3)).map(({ state, error }) => [state, error?.name]),
      [
        ["done", undefined],
        ["failed", "ServerError"],
        ["failed", "Aborted"],
      ],
    );
  });

  it("answers when its callbacks throw, and when Redis is down", async () => {
    const logs = captureLogs();
    const fail = () => assert.fail("a broken callback");
    const request = await serveApp(
      express()
        .use(requestContext({ interactions: { name: fail, user: fail, details: fail, skip: fail } }))
        .get("/", (_, response) => response.send("ok")),
    );
    assert.equal((await request("/")).status, 200);
    assert.equal((await ended(1))[0].name, "GET /");
    assert.equal(logs[0].err.message, "a broken callback");
    await redis.stop();
    assert.equal((await request("/")).status, 200);
  });

  it("refuses an unknown option", () => {
    assert.throws(() => requestContext({ interaction: true }), /Did you mean "interactions"/);
    assert.throws(() => requestContext({ interactions: { user: "ann" } }), /"interactions.user" must be a function/);
  });
});
