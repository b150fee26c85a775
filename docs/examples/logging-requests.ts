import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer, type RequestListener } from "node:http";
import type { AddressInfo } from "node:net";
import { getRequestListener, type HttpBindings } from "@hono/node-server";
import Fastify from "fastify";
import { Hono } from "hono";
import { logContextMixin, requestContext } from "ts-sidekiq";

const requestId = () => String(logContextMixin().request_id);
const handle: RequestListener = (_, response) => response.end(requestId());
const fastify = Fastify();
const hono = new Hono<{ Bindings: HttpBindings }>();

const tagRequest = requestContext();

// node:http
const server = createServer((request, response) => tagRequest(request, response, () => handle(request, response)));

// Fastify
fastify.addHook("onRequest", (request, reply, done) => tagRequest(request.raw, reply.raw, done));

// Hono, on @hono/node-server
hono.use((c, next) => tagRequest(c.env.incoming, c.env.outgoing, next));

await fastify.get("/", async () => requestId()).ready();
hono.get("/", (c) => c.text(requestId()));

for (const each of [server, fastify.server, createServer(getRequestListener(hono.fetch))]) {
  await once(each.listen(0, "127.0.0.1"), "listening");
  const { port } = each.address() as AddressInfo;
  const response = await fetch(`http://127.0.0.1:${port}/`, { headers: { "X-Request-Id": "r-1" } });
  assert.deepEqual([response.headers.get("X-Request-Id"), await response.text()], ["r-1", "r-1"]);
  each.close().closeAllConnections();
}
