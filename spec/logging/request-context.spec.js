import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer, IncomingMessage } from "node:http";
import { getRequestListener } from "@hono/node-server";
import express from "express";
import Fastify from "fastify";
import { Hono } from "hono";
import { logContextMixin, requestContext } from "ts-sidekiq";
import { onCleanup } from "../support/cleanup.js";
import { HOST } from "../support/port.js";

const UUID = /^[0-9a-f-]{36}$/;
const tagRequest = requestContext();

/** Each reads the request's body, and then answers with the tags in force. */
const LISTENERS = {
  "node:http": () => (request, response) =>
    tagRequest(request, response, () =>
      request.resume().on("end", () => response.end(JSON.stringify(logContextMixin()))),
    ),

  Express: () =>
    express().use(requestContext(), express.json(), requestContext(), (_, response) =>
      response.json(logContextMixin()),
    ),

  async Fastify() {
    const app = Fastify();
    app.addHook("onRequest", (request, reply, done) => tagRequest(request.raw, reply.raw, done));
    app.post("/", async () => logContextMixin());
    await app.ready();
    return (request, response) => app.routing(request, response);
  },

  Hono() {
    const app = new Hono().use((c, next) => tagRequest(c.env.incoming, c.env.outgoing, next));
    app.post("/", (c) => c.req.json().then(() => c.json(logContextMixin())));
    return getRequestListener(app.fetch, { overrideGlobalObjects: false });
  },
};

for (const [name, createListener] of Object.entries(LISTENERS)) {
  describe(`requestContext in ${name}`, () => {
    let url;
    beforeEach(async () => {
      const server = createServer(await createListener()).listen(0, HOST);
      onCleanup(() => server.close().closeAllConnections());
      await once(server, "listening");
      url = `http://${HOST}:${server.address().port}/`;
    });

    async function idFor(given) {
      const headers = { "content-type": "application/json", ...(given !== undefined && { "x-request-id": given }) };
      const response = await fetch(url, { method: "POST", headers, body: JSON.stringify({ pad: "x".repeat(90_000) }) });
      const echoed = response.headers.get("x-request-id");
      assert.deepEqual(await response.json(), { request_id: echoed });
      return echoed;
    }

    it("tags each request with its own id, and echoes it", async () => {
      const ids = Array.from({ length: 10 }, (_, index) => `r-${index}`);
      assert.deepEqual(await Promise.all(ids.map(idFor)), ids);
    });

    it("makes an id when none is usable, also on a connection that had one", async () => {
      await idFor("r-1");
      for (const given of [undefined, "", "<>"]) assert.match(await idFor(given), UUID);
    });

    it("cuts an id down as Rails does", async () => {
      assert.equal(await idFor('"},{"level":60 <b>%s\té_@-'), "level60bs_@-");
      assert.equal(await idFor("a".repeat(5_000)), "a".repeat(255));
    });
  });
}

describe("requestContext, mounted without being called", () => {
  it("fails the request, and says what to write", () => {
    assert.throws(() => requestContext(new IncomingMessage(null)), /app\.use\(requestContext\(\)\)/);
  });
});
