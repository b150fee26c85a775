import assert from "node:assert/strict";
import { DeadSet, Queue } from "ts-sidekiq/api";
import { dashboard } from "ts-sidekiq/web";
import { addTo, enqueue, failedJob, job } from "../api/fixtures.js";
import { useRedis } from "../support/redis.js";
import { PAGES, serveDashboard } from "./support.js";

const PAUSE = { do: "pause", queue: "default" };
const basic = (pair) => ({ authorization: `Basic ${Buffer.from(pair).toString("base64")}` });

describe("the dashboard's guards", () => {
  const redis = useRedis();
  const isPaused = () => new Queue().isPaused();

  it("cannot be mounted without saying who may see it", () => {
    const unset = [undefined, {}, { auth: false }, { auth: true }, { auth: { username: "a", password: undefined } }];
    for (const options of [...unset, { auth: { username: "a", password: "" } }])
      assert.throws(() => dashboard(options), /dashboard: "auth" must be \{ username, password \}/);
    assert.throws(() => dashboard({ auth: "none", readonly: true }), /readOnly/);
  });

  it("asks for a password on every page and change", async () => {
    const web = await serveDashboard({ auth: { username: "ann", password: "sésame:1" } });
    for (const page of [...PAGES, "payload", "nowhere", "assets/0/main.js"])
      assert.equal((await web.get(page)).status, 401);
    assert.match((await web.get("./", basic("ann:wrong"))).headers["www-authenticate"], /^Basic/);
    assert.deepEqual([(await web.post(PAUSE)).status, await isPaused()], [401, false]);
    assert.equal((await web.get("./", basic("ann:sésame:1"))).status, 200);
  });

  it("lets in only whom a function plainly allows", async () => {
    const verdicts = {
      admin: true,
      guest: "read-only",
      truthy: "yes",
      stranger: Response.redirect("https://example.com/in"),
    };
    const web = await serveDashboard({ auth: async (request) => verdicts[request.headers.get("x-role")] });
    const statuses = async (role) => [
      (await web.get("./", { "x-role": role })).status,
      (await web.post(PAUSE, { "x-role": role, "sec-fetch-site": "same-origin" })).status,
    ];
    assert.deepEqual(await statuses("truthy"), [403, 403]);
    assert.deepEqual(await statuses("nobody"), [403, 403]);
    assert.deepEqual(await statuses("stranger"), [302, 302]);
    assert.deepEqual([await statuses("guest"), await isPaused()], [[200, 403], false]);
    assert.deepEqual([await statuses("admin"), await isPaused()], [[200, 303], true]);
  });

  it("offers and takes no change when it is read-only", async () => {
    await enqueue(redis, "default", [job(1)]);
    await addTo(redis, "dead", [failedJob(2)]);
    const web = await serveDashboard({ readOnly: true });
    for (const page of [...PAGES, "queue?name=default"])
      assert.doesNotMatch((await web.get(page)).body, /method="post"|checkbox/);
    assert.deepEqual([(await web.post(PAUSE)).status, await isPaused()], [403, false]);
  });

  it("refuses a change from another site, and by GET", async () => {
    const web = await serveDashboard();
    const foreign = [
      {},
      { origin: "null" },
      { origin: "https://example.com" },
      { origin: "http://127.0.0.1:1" },
      { "sec-fetch-site": "cross-site", origin: new URL(web.root).origin },
      { "sec-fetch-site": "same-site" },
    ];
    for (const headers of foreign) assert.equal((await web.post(PAUSE, headers)).status, 403, JSON.stringify(headers));
    assert.equal((await web.get("change?do=pause&queue=default")).status, 404);
    assert.equal(await isPaused(), false);
  });

  it("takes a change from behind a TLS proxy", async () => {
    const web = await serveDashboard();
    const origin = "https://jobs.example.com";
    for (const headers of [
      { host: "jobs.example.com" },
      { "x-forwarded-host": "jobs.example.com" },
      { "sec-fetch-site": "same-origin" },
    ])
      assert.equal((await web.post(PAUSE, { origin, ...headers })).status, 303);
  });

  it("sends a strict policy, and lets nothing be cached", async () => {
    const web = await serveDashboard();
    for (const page of ["./", "nowhere"]) {
      const { headers } = await web.get(page);
      assert.match(headers["content-security-policy"], /^default-src 'none'; script-src 'self'; style-src 'self';/);
      assert.deepEqual([headers["x-frame-options"], headers["cache-control"]], ["DENY", "no-store"]);
    }
  });

  it("goes back only to a page of its own", async () => {
    const web = await serveDashboard();
    for (const back of ["https://example.com/", "//example.com", "\\\\example.com", "queues\r\nx: y"])
      assert.match((await web.post({ ...PAUSE, back })).headers.location, /^\.\/\?did=pause&count=\d$/);
  });

  it("asks before it destroys, and a question alone changes nothing", async () => {
    await addTo(redis, "dead", [failedJob(1)]);
    const web = await serveDashboard();
    const form = { do: "delete-all", set: "dead" };
    assert.match((await web.post(form)).body, /Delete everything in this set \(1 job\)\?/);
    assert.equal((await web.post({ ...form, confirmed: "yes" }, undefined, "question")).status, 204);
    assert.equal(await new DeadSet().size(), 1);
    await web.post({ ...form, confirmed: "yes" });
    assert.equal(await new DeadSet().size(), 0);
  });

  it("says what is wrong with a form", async () => {
    const web = await serveDashboard();
    const cases = [
      [{ do: "constructor" }, 400, /does not know/],
      [{ do: "pause" }, 400, /is missing/],
      [{ do: "retry", set: "retry" }, 400, /Select from 1 to 100/],
      [{ do: "retry", set: "queues", id: "1" }, 400, /must be schedule, retry or dead/],
      [{ do: "reschedule", set: "retry", id: "1", in: "soon" }, 400, /a delay such as/],
      [{ do: "pause", queue: "q".repeat(70_000) }, 413, /at most 64 KB/],
    ];
    for (const [form, status, words] of cases) {
      const answer = await web.post(form);
      assert.equal(answer.status, status);
      assert.match(answer.body, words);
    }
  });
});
