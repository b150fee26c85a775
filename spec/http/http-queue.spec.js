import assert from "node:assert/strict";
import { inspect } from "node:util";
import fc from "fast-check";
import { float, httpQueue, push, verifyWebhook, withLogContext } from "ts-sidekiq";
import { flawOf } from "#lib/http/address.js";
import { retryAfterMs } from "#lib/http/delivery.js";
import { eventually } from "../support/eventually.js";
import { freePort, HOST } from "../support/port.js";
import { useRedis } from "../support/redis.js";
import { runRuby } from "../support/ruby.js";
import { captureLogs, makeDue, serve, waitForEntries } from "../support/server.js";
import { newSecret, startReceiver } from "./receiver.js";

describe("httpQueue", () => {
  const redis = useRedis();
  const secret = newSecret();

  async function open(answer, options = {}, prefix = "") {
    const receiver = await startReceiver(answer);
    const queue = httpQueue("hooks", { baseUrl: receiver.url + prefix, secret, ...options });
    await serve({ jobs: [queue], queues: ["hooks"] });
    const received = (count) => eventually(() => receiver.requests.length >= count && receiver.requests);
    return { ...receiver, queue, received };
  }
  const answering = (status, headers) => (response) => response.writeHead(status, headers).end();

  it("posts a signed task under the base URL, with its ids and attempt", async () => {
    const { queue, received } = await open(undefined, { headers: { Authorization: "Bearer token\n" } }, "/api/");
    const jid = await withLogContext({ request_id: "r-1" }, () => queue.add("/worker?a=1", { id: 7 }));

    const [{ method, path, headers, body }] = await received(1);
    assert.deepEqual([method, path, body], ["POST", "/api/worker?a=1", '{"id":7}']);
    assert.deepEqual(verifyWebhook(body, headers, { secret }), { id: 7 });
    const names = ["content-type", "authorization", "x-request-id", "x-job-id", "webhook-id", "x-job-attempt"];
    assert.deepEqual(
      names.map((name) => headers[name]),
      ["application/json", "Bearer token", "r-1", jid, jid, "1"],
    );
  });

  it("sends the body as it was pushed, also by Ruby, and may send none", async () => {
    const { queue, received } = await open(undefined, { concurrency: 1 });
    await queue.add("/a,b", [float(1), 2n ** 62n, "é"]);
    await queue.add("/empty");
    await runRuby(
      redis,
      `Sidekiq::Client.push("class" => "HttpTask::hooks", "queue" => "hooks", "args" => ["/r", { "2" => 1.0, "1" => [] }])`,
    );

    const requests = await received(3);
    assert.deepEqual(
      requests.map(({ body }) => body),
      ['[1.0,4611686018427387904,"é"]', "", '{"2":1.0,"1":[]}'],
    );
    assert.equal(requests[1].headers["content-type"], undefined);
    for (const { body, headers } of requests) verifyWebhook(body, headers, { secret });
  });

  it("keeps any request id or jid as text in its header", async () => {
    const { received } = await open();
    await push({ class: "HttpTask::hooks", queue: "hooks", args: ["/"], jid: "a.b é", request_id: "r\r\nX-More: 1 ☃" });

    const [{ headers }] = await received(1);
    assert.deepEqual(
      [headers["x-request-id"], headers["webhook-id"]],
      ["r%0D%0AX-More:%201%20%E2%98%83", "a%2Eb%20%C3%A9"],
    );
  });

  it("delivers at its rate", async () => {
    const { queue, received } = await open(undefined, { rate: "20/s" });
    const pushedAt = performance.now();
    await queue.performBulk(Array.from({ length: 10 }, () => ["/"]));

    for (const [index, { at }] of (await received(10)).entries()) assert(at - pushedAt >= index * 50 - 3);
  });

  it("signs with each of several secrets", async () => {
    const secrets = [newSecret(), newSecret()];
    const { queue, received } = await open(undefined, { secret: secrets });
    await queue.set({ retry: 0 }).add("/", 1);

    const [{ body, headers }] = await received(1);
    for (const one of secrets) assert.equal(verifyWebhook(body, headers, { secret: one }), 1);
  });

  it("retries any answer but 2xx, under the same id", async () => {
    const statuses = [500, 404, 429, 304, 299];
    const { queue, received } = await open((response) => response.writeHead(statuses.shift()).end());
    const jid = await queue.add("/");
    for (const [count, status] of [500, 404, 429, 304].entries()) {
      await waitForEntries(
        redis,
        "retry",
        1,
        (job) => job.retry_count === count && job.error_message.includes(`with ${status}`),
      );
      await makeDue(redis, "retry");
    }

    const sent = (await received(5)).map(({ headers }) => `${headers["webhook-id"]} ${headers["x-job-attempt"]}`);
    assert.deepEqual(
      sent,
      [1, 2, 3, 4, 5].map((attempt) => `${jid} ${attempt}`),
    );
    await eventually(async () =>
      assert.deepEqual(await redis.client.mGet(["stat:processed", "stat:failed"]), ["5", "4"]),
    );
  });

  it("follows no redirect", async () => {
    const elsewhere = await startReceiver();
    const { queue } = await open((response, { path }) =>
      answering(Number(path.slice(1)), { location: elsewhere.url })(response),
    );
    await queue.performBulk([301, 302, 303, 307, 308].map((status) => [`/${status}`]));

    await waitForEntries(redis, "retry", 5, (job) => /redirects are not followed/.test(job.error_message));
    assert.deepEqual(elsewhere.requests, []);
  });

  it("ends a task at 410", async () => {
    const { queue } = await open(answering(410));
    await queue.add("/gone?token=1");

    const [{ job }] = await waitForEntries(redis, "dead", 1);
    assert.deepEqual([job.error_class, job.error_message], ["HttpGoneError", "POST /gone was answered with 410"]);
  });

  it("obeys Retry-After, even over a shorter retryIn", async () => {
    const { queue } = await open(answering(503, { "retry-after": "3600" }), { retryIn: () => "1s" });
    const before = Date.now() / 1000;
    await queue.add("/");

    const [{ score }] = await waitForEntries(redis, "retry", 1);
    assert(score >= before + 3600 && score < Date.now() / 1000 + 3611);
  });

  it("reads every form of Retry-After", () => {
    const date = "Sun, 06 Nov 1994 08:49:07 GMT";
    for (const form of [
      "30",
      "Sun, 06 Nov 1994 08:49:37 GMT",
      "Sunday, 06-Nov-94 08:49:37 GMT",
      "Sun Nov  6 08:49:37 1994",
    ])
      assert.equal(retryAfterMs(form, date), 30_000, form);
    assert.equal(retryAfterMs(date, ""), 0);
    assert.equal(retryAfterMs("1760000000000", ""), 7 * 86_400_000);
    for (const form of ["", "-1", "soon", "5, 5"]) assert.equal(retryAfterMs(form, date), undefined, form);
  });

  it("gives up on a silent receiver at the timeout, and hangs up", async () => {
    let hasClosed = false;
    const { queue } = await open((response) => response.on("close", () => (hasClosed = true)), { timeout: "1s" });
    await queue.add("/");

    await waitForEntries(redis, "retry", 1, (job) => job.error_class === "JobTimeoutError");
    await eventually(() => hasClosed);
  });

  it("retries when nobody listens, and says why", async () => {
    const queue = httpQueue("hooks", { baseUrl: `http://${HOST}:${await freePort()}`, secret });
    await serve({ jobs: [queue], queues: ["hooks"] });
    await queue.add("/worker");

    await waitForEntries(redis, "retry", 1, (job) =>
      /^POST \/worker got no answer: .*ECONNREFUSED/.test(job.error_message),
    );
  });

  it("reads a megabyte of an endless answer for a waiter, and none of it otherwise", async () => {
    const { queue } = await open((response, { path }) => {
      if (path === "/short") return response.writeHead(201).end("made");
      const pour = () => response.write("x".repeat(100_000), (error) => error || pour());
      pour();
    });

    assert.deepEqual(await queue.dispatch("/short").wait(), { status: 201, body: "made", truncated: false });
    const { body, truncated } = await queue.dispatch("/endless").wait();
    assert.deepEqual([body.length, truncated], [1024 * 1024, true]);
    await queue.add("/endless");
    await eventually(async () =>
      assert.deepEqual(await redis.client.mGet(["stat:processed", "stat:failed"]), ["3", null]),
    );
  });

  it("lets no secret into Redis, a log or an inspection, even when the receiver echoes it", async () => {
    const logs = captureLogs("trace");
    const echo = (response, { headers }) => response.writeHead(500, headers.authorization).end(JSON.stringify(headers));
    const { queue } = await open(echo, { headers: { authorization: "Bearer hunter2" }, backtrace: true });
    await queue.add("/");

    const [{ text }] = await waitForEntries(redis, "retry", 1);
    const seen = text + JSON.stringify(logs) + inspect(queue, { depth: null, showHidden: true });
    assert(logs.some(({ msg }) => msg === "fail"));
    assert(!seen.includes("hunter2") && !seen.includes(secret.slice(6, 30)));
  });

  describe("paths", () => {
    const climbs =
      "/.. /../x /a/../../x /%2e%2E/x /.%2e /..%2fx /a%2F..%2F..%2Fx /%252e%252e/x /..;/x /..?a /..%5cx".split(" ");
    const malformed = [
      "worker",
      "",
      7,
      undefined,
      "/\\x",
      "/.\t./x",
      "/.. ",
      "/x\r\nA: 1",
      "/x#y",
      `/${"x".repeat(8000)}`,
    ];
    const escapes = (other) => [other, other.slice(5), `@${other.slice(7)}`, ...climbs, ...malformed];

    it("refuses at enqueue one that could leave the base URL", async () => {
      const [own, other] = [await startReceiver(), await startReceiver()];
      const queue = httpQueue("hooks", { baseUrl: `${own.url}/api`, secret });
      for (const path of escapes(other.url))
        await assert.rejects(queue.add(path), /httpQueue\("hooks"\): the task's path/, inspect(path));
      assert.equal(await redis.client.exists("queue:hooks"), 0);
    });

    it("refuses again in the worker, for payloads pushed by others", async () => {
      const other = await startReceiver();
      const { requests } = await open(undefined, {}, "/api");
      for (const path of escapes(other.url)) await push({ class: "HttpTask::hooks", queue: "hooks", args: [path] });

      await waitForEntries(redis, "dead", escapes(other.url).length);
      assert.deepEqual([requests, other.requests], [[], []]);
    });

    it("takes ordinary ones, and whatever it takes stays under the base", () => {
      for (const path of ["/", "/a..b/..c/d.json", "/a?next=../b", "/Zoë x", "/a%2Fb"])
        assert.equal(flawOf(path), undefined, path);
      const piece = fc.constantFrom("/", ".", "..", "%2e", "%2E", "\\", "\t", " ", "?", "#", "@", ":", "a", "。", "．");
      const stays = (pieces) => {
        const path = `/${pieces.join("")}`;
        return (
          flawOf(path) !== undefined ||
          new URL(`https://app.example/api${path}`).href.startsWith("https://app.example/api/")
        );
      };
      fc.assert(fc.property(fc.array(piece, { maxLength: 6 }), stays), { seed: 1, numRuns: 5000 });
    });
  });

  it("refuses bad options, and quotes no credential", () => {
    const cases = [
      [{ baseUrl: undefined }, /"baseUrl" must be an http or https URL/],
      [{ baseUrl: "app.example:3000" }, /"baseUrl" must be an http or https URL/],
      [{ baseUrl: "https://ann:hunter2@app.example" }, /must hold no credentials/],
      [{ baseUrl: "https://app.example/?key=hunter2" }, /must have no query/],
      [{ secret: "hunter2" }, /"secret" needs to be "whsec_"/],
      [{ headers: { "X-Token": "hunter2\nmore" } }, /holds a character that a header cannot/],
      [{ headers: { "X-Token": undefined } }, /"headers.X-Token" needs a string/],
      [{ headers: { "Webhook-Id": "1" } }, /cannot be given/],
      [{ rate: 10 }, /"rate" must be a rate/],
      [{ callPath: "/../x" }, /"callPath" holds "\.\."/],
      [{ queue: "other" }, /"queue" is the first argument/],
      [{ baseURL: "x" }, /Did you mean "?baseUrl/],
    ];
    for (const [options, pattern] of cases) {
      assert.throws(
        () => httpQueue("hooks", Object.assign({ baseUrl: "https://app.example", secret }, options)),
        ({ message }) => (assert.match(message, pattern), !message.includes("hunter2")),
      );
    }
  });
});
