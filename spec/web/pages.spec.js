import assert from "node:assert/strict";
import { push } from "ts-sidekiq";
import { DeadSet, Queue, RetrySet, ScheduledSet } from "ts-sidekiq/api";
import { addTo, backtrace, collect, enqueue, EXACT, failedJob, jidOf, job, MALFORMED } from "../api/fixtures.js";
import { range } from "../support/range.js";
import { useRedis } from "../support/redis.js";
import { linksOf, PAGES, serveDashboard } from "./support.js";

describe("the dashboard's pages", () => {
  const redis = useRedis();

  /** Follows every link from the overview, and gives each page's answer. */
  async function crawl(web) {
    const answers = new Map([["./", undefined]]);
    for (const page of answers.keys()) {
      answers.set(page, await web.get(page));
      for (const link of linksOf(answers.get(page).body)) if (!answers.has(link)) answers.set(link, undefined);
    }
    return answers;
  }

  async function putEverywhere(queue, payloads) {
    await enqueue(redis, queue, payloads);
    for (const set of ["schedule", "retry", "dead"]) await addTo(redis, set, payloads);
  }

  it("says on each empty page what would show there", async () => {
    const web = await serveDashboard();
    for (const page of [...PAGES, "queue?name=none", "metric?name=None", "search?q=x"]) {
      const { status, body } = await web.get(page);
      assert.deepEqual([page, status, body.includes('class="empty"')], [page, 200, true]);
    }
    for (const page of ["job?jid=x", "interaction?key=x", "workflow?jid=x"])
      assert.equal((await web.get(page)).status, 404);
  });

  it("renders any entry, however malformed or large, on a page of bounded size", async () => {
    const huge = "h".repeat(1_200_000);
    await putEverywhere("default", [
      ...MALFORMED,
      failedJob(1, { class: huge, args: [huge], error_message: huge, tags: range(9_000).map(String) }),
    ]);
    await addTo(redis, "retry", [job(2)], Infinity);
    await redis.client
      .multi()
      .sAdd("queues", "wrong")
      .set("queue:wrong", "type")
      .sAdd("processes", ["odd", "text"])
      .set("text", "x")
      .exec();
    await redis.client.hSet("odd", {
      info: '{"queues":7,"labels":null,"started_at":"x","capsules":[1]}',
      busy: "many",
    });
    await redis.client.hSet("odd:work", {
      a: "{oops",
      b: '{"payload":{"class":"Old","args":[]},"run_at":"x"}',
      c: "{}",
    });

    const answers = await crawl(await serveDashboard());
    assert.ok(answers.size > MALFORMED.length * 8);
    for (const [page, { status, body }] of answers) {
      // Redis itself refuses to read a string as a list.
      assert.equal(status, page === "queue?name=wrong" ? 503 : 200, page);
      assert.ok(page.startsWith("payload") || body.length < 2_000_000, page);
    }
  });

  it("keeps every text from a job as text", async () => {
    const text = `"'><img src=x>&amp;/../?#`;
    const fields = { class: text, args: [{ [text]: text }], queue: text, jid: text, tags: [text], request_id: text };
    await putEverywhere(text, [
      failedJob(1, { ...fields, error_class: text, error_message: text, error_backtrace: backtrace([text]) }),
    ]);
    const web = await serveDashboard({ name: text });
    const answers = await crawl(web);
    for (const page of ["retries", "search", "metrics", "queues"])
      answers.set(`${page}?q`, await web.get(`${page}?q=${encodeURIComponent(text.slice(1))}`));
    for (const [page, { status, body, headers }] of answers) {
      assert.ok(status < 400, page);
      if (headers["content-type"]?.includes("html")) assert.doesNotMatch(body, /<img src=x/, page);
    }
    assert.ok((await web.read(`queue?name=${encodeURIComponent(text)}`)).includes(`${text} 1 job`));
  });

  it("shows a job's exact arguments, error and backtrace, wherever it has got to", async () => {
    const failure = `"error_class":"IOError","error_message":"closed","error_backtrace":"${backtrace(["app.rb:7"])}"`;
    await addTo(redis, "retry", [`{"class":"HardJob",${EXACT},"jid":"abc","queue":"low",${failure}}`]);
    const web = await serveDashboard();
    const address = linksOf((await web.get("retries")).body).find((link) => link.startsWith("job?"));
    assert.match(
      await web.read(address),
      /retrying abc .* IOError closed app.rb:7 Arguments \[ 393087288629462191 , 1.0 , \[\] , {} \]/,
    );
    await new RetrySet().retryAll();
    assert.match(await web.read(address), /HardJob queued abc/);
  });

  it("finds a jid or a request id, as it is pasted", async () => {
    const jid = await push({ class: "Report::Async::Proxy", args: ["do_work", 7], request_id: "r-1" });
    await addTo(redis, "dead", [
      failedJob(1, { request_id: "r-1", parent_jid: jid }),
      failedJob(2, { class: "Other" }),
    ]);
    const web = await serveDashboard();
    assert.match(await web.read(`search?q=+${jid}%0A`), new RegExp(`Report#do_work queued ${jid}`));
    const found = await web.read("search?q=r-1");
    for (const words of [/Looked at all 3 jobs/, /Report#do_work 7 /, /HardJob 1 IOError closed default dead/])
      assert.match(found, words);
    assert.doesNotMatch(found, /Other/);
  });

  it("says how far a filter looked, and acts on all of its matches", async () => {
    await addTo(
      redis,
      "retry",
      range(2_400).map((number) => failedJob(number, { error_class: number % 2 ? "Odd" : "Even" })),
    );
    const web = await serveDashboard();
    const address = linksOf((await web.get("failures")).body).find((link) => link.includes("error=Odd"));
    assert.match(await web.read(address), /matches among jobs 1 to [\d,]+ of 2,400. Look further/);
    const { headers } = await web.post({
      do: "kill-all",
      set: "retry",
      class: "HardJob",
      error: "Odd",
      confirmed: "yes",
      back: address,
    });
    assert.match(await web.read(headers.location), /Moved 1,200 jobs to the dead set.* No matches/);
    assert.deepEqual([await new RetrySet().size(), await new DeadSet().size()], [1_200, 1_200]);
  });

  it("reschedules, enqueues and deletes one job, and says when it had gone", async () => {
    await addTo(redis, "schedule", [job(1)]);
    const web = await serveDashboard();
    const [{ id }] = await collect(new ScheduledSet());
    await web.post({ do: "reschedule", set: "schedule", id, in: " 7d " });
    assert.equal(Math.round(((await new ScheduledSet().findJob(jidOf(1))).at - Date.now()) / 86_400_000), 7);
    await web.post({ do: "enqueue", set: "schedule", id });

    const form = { do: "delete", queue: "default", id: (await new Queue().findJob(jidOf(1))).id, confirmed: "yes" };
    assert.match(await web.read((await web.post(form)).headers.location), /Deleted 1 job\./);
    assert.match(await web.read((await web.post(form)).headers.location), /Nothing changed/);
  });

  it("shows the last page for one past the end, and the first for nonsense", async () => {
    await enqueue(
      redis,
      "default",
      range(30).map((number) => job(number)),
    );
    const web = await serveDashboard();
    assert.match(await web.read("queue?name=default&page=99"), /26–30 of 30/);
    assert.match(await web.read("queue?name=default&page=-1e9"), /1–25 of 30/);
  });

  it("explains an outage, and recovers from it", async () => {
    const web = await serveDashboard();
    await redis.stop();
    assert.equal((await web.get("./")).status, 503);
    assert.match(await web.read("./"), /Cannot connect to Redis/);
    await redis.restart();
    assert.equal((await web.get("./")).status, 200);
  });
});
