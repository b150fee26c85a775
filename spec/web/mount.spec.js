import assert from "node:assert/strict";
import { getRequestListener } from "@hono/node-server";
import express from "express";
import Fastify from "fastify";
import { Hono } from "hono";
import { RetrySet } from "ts-sidekiq/api";
import { dashboard } from "ts-sidekiq/web";
import { addTo, collect, failedJob } from "../api/fixtures.js";
import { onCleanup } from "../support/cleanup.js";
import { HOST, listen } from "../support/port.js";
import { range } from "../support/range.js";
import { useRedis } from "../support/redis.js";
import { runCli, spawnCli } from "../support/worker.js";
import { visitor } from "./support.js";

const auth = "none";
const path = "/admin/queues";

const FRAMEWORKS = {
  "node:http": () => listen(dashboard({ auth, path })),
  Express: () => listen(express().use(path, dashboard({ auth }))),
  "an Express router that has read the form": () =>
    listen(
      express()
        .use(express.urlencoded({ extended: true }))
        .use("/admin", express.Router().use("/queues", dashboard({ auth }))),
    ),
  Fastify() {
    const app = Fastify().register(dashboard({ auth }).fastify, { prefix: path });
    onCleanup(() => app.close());
    return app.listen({ port: 0, host: HOST });
  },
  Hono() {
    const web = dashboard({ auth, path });
    const app = new Hono().all(`${path}/*`, (context) => web.fetch(context.req.raw));
    return listen(getRequestListener(app.fetch, { overrideGlobalObjects: false }));
  },
};

describe("mounting the dashboard", () => {
  const redis = useRedis();
  const globals = [Request, Response];

  for (const [name, start] of Object.entries(FRAMEWORKS)) {
    it(`serves pages, files and changes under a path in ${name}`, async () => {
      await addTo(
        redis,
        "retry",
        range(26).map((number) => failedJob(number)),
      );
      const origin = await start();
      const web = visitor(`${origin}${path}/`);

      const overview = await fetch(origin + path);
      assert.equal(overview.url, web.root);
      const [, script] = /type="module" src="([^"]+)"/.exec(await overview.text());
      assert.match((await web.get(script)).headers["content-type"], /javascript/);
      assert.match(await web.read("queues"), /No queues/);

      const ids = (await collect(new RetrySet())).slice(1).map(({ id }) => ["id", id]);
      const { headers } = await web.post([["do", "retry"], ["set", "retry"], ["back", "retries"], ...ids]);
      assert.match(await web.read(headers.location), /Queued 25 jobs for another try. Retries 1 job/);
      assert.deepEqual([Request, Response], globals);
    });
  }

  it("gives the auth function what Express middleware put on the request", async () => {
    const app = express().use((request, _response, next) => {
      request.user = request.query.user;
      next();
    });
    const web = visitor(await listen(app.use(dashboard({ auth: (_request, incoming) => incoming.user === "ann" }))));
    assert.deepEqual([(await web.get("?user=ann")).status, (await web.get("?user=bob")).status], [200, 403]);
  });

  it("says so when it was not told its path", async () => {
    const { status, body } = await visitor(await listen(dashboard({ auth }))).get("/jobs/queues");
    assert.equal(status, 404);
    assert.match(body, /`path` option/);
  });
});

describe("ts-sidekiq web", () => {
  const redis = useRedis();

  async function start(flags, env) {
    const child = spawnCli(redis, ["web", "--port", "0", ...flags], { env });
    return { child, web: visitor((await child.waitForLog({ msg: "dashboard ready" })).url) };
  }

  it("listens on loopback, answers only to its own names, and stops on TERM", async () => {
    const { child, web } = await start(["--allow-host", "jobs.example.com", "--read-only"]);
    assert.match(web.root, /^http:\/\/127\.0\.0\.1:\d+\/$/);
    const hosts = ["localhost:1", "jobs.example.com", "example.com", "localhost.example.com"];
    const statuses = await Promise.all(hosts.map(async (host) => (await web.get("./", { host })).status));
    assert.deepEqual(statuses, [200, 200, 403, 403]);
    assert.equal((await web.post({ do: "pause", queue: "default" })).status, 403);

    const second = await runCli(redis, ["web", "--port", new URL(web.root).port]);
    assert.match(second.stderr, /Cannot listen on .* Choose another/);
    assert.equal((await child.stop()).code, 0);
  });

  it("takes credentials from the environment", async () => {
    const { web } = await start([], { TS_SIDEKIQ_WEB_USERNAME: "ann", TS_SIDEKIQ_WEB_PASSWORD: "secret" });
    const authorization = `Basic ${btoa("ann:secret")}`;
    assert.deepEqual([(await web.get("./")).status, (await web.get("./", { authorization })).status], [401, 200]);
  });

  it("refuses another address without them", async () => {
    const { code, stderr } = await runCli(redis, ["web", "--host", "0.0.0.0"]);
    assert.equal(code, 1);
    assert.match(stderr, /Set TS_SIDEKIQ_WEB_USERNAME and TS_SIDEKIQ_WEB_PASSWORD/);
  });
});
