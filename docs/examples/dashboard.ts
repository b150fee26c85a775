import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer, type RequestListener } from "node:http";
import type { AddressInfo } from "node:net";
// @ts-expect-error Express ships no types.
import express from "express";
import Fastify from "fastify";
import { Hono } from "hono";
import { close } from "ts-sidekiq";
import { dashboard } from "ts-sidekiq/web";

const password = "correct horse";
const headers = { authorization: `Basic ${btoa(`ops:${password}`)}` };
const [expressApp, fastifyApp, honoApp] = [express(), Fastify(), new Hono()];
const yourApp: RequestListener = (_request, response) => response.end();
const roleOf = async (_cookie: string | null): Promise<string | undefined> => "support";

const web = dashboard({ auth: { username: "ops", password }, path: "/jobs" });

expressApp.use("/jobs", web);
fastifyApp.register(web.fastify, { prefix: "/jobs" });
honoApp.all("/jobs/*", (context) => web.fetch(context.req.raw));
const server = createServer((request, response) =>
  request.url?.startsWith("/jobs") ? web(request, response) : yourApp(request, response),
);

for (const listening of [server, createServer(expressApp)]) {
  await once(listening.listen(0, "127.0.0.1"), "listening");
  const { port } = listening.address() as AddressInfo;
  assert.equal((await fetch(`http://127.0.0.1:${port}/jobs/queues`, { headers })).status, 200);
  listening.close().closeAllConnections();
}
const origin = await fastifyApp.listen({ port: 0, host: "127.0.0.1" });
assert.equal((await fetch(`${origin}/jobs/queues`, { headers })).status, 200);
await fastifyApp.close();
assert.equal((await honoApp.request("/jobs/queues", { headers })).status, 200);

const forStaff = dashboard({
  async auth(request) {
    const role = await roleOf(request.headers.get("cookie"));
    if (role === undefined) return Response.redirect("https://app.example/login");
    return role === "support" ? "read-only" : role === "admin";
  },
});

assert.match(await (await forStaff.fetch(new Request("http://app.example/"))).text(), /read-only/);
await close();
