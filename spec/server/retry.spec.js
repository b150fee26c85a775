import assert from "node:assert/strict";
import { inflateSync } from "node:zlib";
import { currentJob, defineJob, FatalJobError } from "ts-sidekiq";
import { eventually } from "../support/eventually.js";
import { useRedis } from "../support/redis.js";
import { configureForTest, entries, makeDue, pushRaw, serve, waitForEntries } from "../support/server.js";

const now = () => Date.now() / 1000;
const backtraceOf = (job) => JSON.parse(inflateSync(Buffer.from(job.error_backtrace, "base64")));

describe("a job that fails", () => {
  const redis = useRedis();
  let attempts, deaths, errors;

  beforeEach(() => {
    [attempts, deaths, errors] = [[], [], []];
    configureForTest({
      onDeath: (job, error) => deaths.push({ job, error }),
      onError: (error, { during }) => errors.push(`${during}: ${error.message}`),
    });
  });

  const failing = (options, error = () => new RangeError("too far")) =>
    defineJob(
      "Probe",
      () => {
        attempts.push(currentJob().attempt);
        throw error();
      },
      options,
    );

  /** Fails one payload once, and says where it went. */
  async function failOnce(fields, options, error) {
    await redis.client.del(["retry", "dead", "stat:failed"]);
    await pushRaw(redis, fields);
    const server = await serve({ jobs: [failing(options, error)] });
    await eventually(() => redis.client.get("stat:failed"));
    await server.stop();
    const [[retry], [dead]] = await Promise.all([entries(redis, "retry"), entries(redis, "dead")]);
    return { place: retry ? "retry" : dead ? "dead" : "nowhere", ...(retry ?? dead) };
  }

  it("runs three times with retry: 2, and then dies", async () => {
    const exhausted = [];
    const Probe = failing({
      retry: 2,
      retriesExhausted: (job, error) => exhausted.push([job.retry_count, error.name]),
    });
    const before = now();
    const jid = await Probe.performAsync("a", 1);
    await serve({ jobs: [Probe] });

    const [{ job: first }] = await waitForEntries(redis, "retry", 1);
    const { created_at, enqueued_at, failed_at, ...rest } = first;
    assert.ok(before <= created_at && created_at <= enqueued_at && enqueued_at <= failed_at && failed_at <= now());
    const fields = { class: "Probe", args: ["a", 1], jid, queue: "default", retry: 2 };
    assert.deepEqual(rest, { ...fields, error_class: "RangeError", error_message: "too far", retry_count: 0 });

    await makeDue(redis, "retry");
    const [{ job: second }] = await waitForEntries(redis, "retry", 1, (job) => job.retry_count === 1);
    assert.deepEqual([second.failed_at, second.created_at], [failed_at, created_at]);
    assert.ok(second.retried_at > failed_at && second.enqueued_at > failed_at);

    await makeDue(redis, "retry");
    const [{ job: last, score }] = await waitForEntries(redis, "dead", 1);
    await eventually(() => deaths.length);
    assert.ok(last.retried_at <= score && score <= now());
    assert.deepEqual([last.retry_count, attempts, exhausted], [2, [1, 2, 3], [[2, "RangeError"]]]);
    assert.deepEqual([deaths.map(({ job }) => job), errors], [[last], Array(3).fill("a job: too far")]);
    assert.equal(await redis.client.zCard("retry"), 0);
    assert.deepEqual(await redis.client.mGet(["stat:processed", "stat:failed"]), ["3", "3"]);
  });

  it("waits count ** 4 + 15 seconds, and whole seconds of jitter below 10 * (count + 1)", async () => {
    for (const retry_count of [undefined, 0, 9, 23])
      for (let copy = 0; copy < 60; copy++) await pushRaw(redis, { retry_count, args: [copy] });
    await serve({ jobs: [failing()] });
    const jitters = new Map([0, 1, 10, 24].map((count) => [count, []]));
    for (const { job, score } of await waitForEntries(redis, "retry", 240)) {
      const waitMs = Math.round((score - (job.retried_at ?? job.failed_at)) * 1000);
      jitters.get(job.retry_count).push(waitMs / 1000 - job.retry_count ** 4 - 15);
    }
    for (const [count, seen] of jitters) {
      assert.ok(seen.every((jitter) => Number.isInteger(jitter) && jitter >= 0 && jitter < 10 * (count + 1)));
      assert.ok(Math.max(...seen) >= 5 * (count + 1));
    }
  });

  const anHourAgo = { retry_count: 0, failed_at: now() - 3600 };
  /** @type {[place: string, when: string, fields: object, options?: object, error?: Function][]} */
  const POLICIES = [
    ["retry", "its 25th retry is due", { retry: true, retry_count: 23 }],
    ["dead", "its 25th retry fails", { retry: true, retry_count: 24 }],
    ["dead", "retry is 0", { retry: 0 }],
    ["nowhere", "retry is false", { retry: false }],
    ["retry", "retry is not a number", { retry: "0", retry_count: 5 }],
    ["dead", "only the class says retry: 0", {}, { retry: 0 }],
    ["nowhere", "retry is null and the class says false", { retry: null }, { retry: false }],
    ["retry", "the payload allows what the class does not", { retry: 1 }, { retry: false }],
    ["nowhere", "dead is false", { retry: 0, dead: false }],
    ["dead", "only the class says dead: false", { retry: 0, dead: true }, { dead: false }],
    ["retry", "retry_for is not over, whatever the count", { ...anHourAgo, retry: 1, retry_for: 7200 }],
    ["dead", "retry_for is over", { ...anHourAgo, retry_for: 1800 }],
    [
      "dead",
      "retry_for is over, by milliseconds",
      { retry_count: 0, failed_at: Date.now() - 3600_000, retry_for: 1800 },
    ],
    ["dead", "the class's retryFor is over", anHourAgo, { retryFor: "30m" }],
    ["dead", 'retryIn says "kill"', {}, { retryIn: () => "kill" }],
    ["nowhere", 'retryIn says "discard"', {}, { retryIn: async () => "discard" }],
    ["dead", "its retries are spent, whatever retryIn says", { retry: 0 }, { retryIn: () => "discard" }],
    ["nowhere", 'retriesExhausted says "discard"', { retry: 0 }, { retriesExhausted: () => "discard" }],
    ["dead", "it throws a FatalJobError", {}, {}, () => new FatalJobError("hopeless")],
  ];
  for (const [place, when, ...setUp] of POLICIES) {
    it(`goes ${place === "nowhere" ? place : `to ${place}`} when ${when}`, async () => {
      assert.equal((await failOnce(...setUp)).place, place);
      assert.equal(deaths.length, place === "retry" ? 0 : 1);
      if (place !== "retry") assert.equal("discarded_at" in deaths[0].job, place === "nowhere");
    });
  }

  it("retries on retry_queue, or else on the queue that it came from", async () => {
    assert.equal((await failOnce({ retry_queue: "slow" }, { retryQueue: "own" })).job.queue, "slow");
    assert.equal((await failOnce({}, { retryQueue: "own" })).job.queue, "own");
    assert.equal((await failOnce({ queue: "moved-from" })).job.queue, "default");
  });

  it("waits for what retryIn gives, which sees the failure so far", async () => {
    let asked;
    const retryIn = (count, error, job) => ((asked = [count, error.message, job.error_class]), "2h");
    const { job, score } = await failOnce({ retry_count: 2 }, { retryIn });
    assert.deepEqual(asked, [3, "too far", "RangeError"]);
    assert.ok(score - job.retried_at > 7199.9 && score - job.retried_at < 7240);
  });

  it("keeps to the default when a hook of its own breaks, and reports that", async () => {
    const broken = () => assert.fail("broken hook");
    for (const retryIn of [broken, () => 60]) {
      const { job, score } = await failOnce({}, { retryIn });
      assert.ok(score - job.failed_at < 25);
    }
    assert.equal((await failOnce({ retry: 0 }, { retriesExhausted: broken })).place, "dead");
    assert.match(
      errors.filter((error) => !error.startsWith("a job")).join("\n"),
      /^retryIn: broken hook\nretryIn: Expected a duration .* but got 60\nretriesExhausted: broken hook$/,
    );
  });

  it("keeps a backtrace only when asked, compressed as Ruby does, and with no line of the message in it", async () => {
    const forged = () => new Error("first\n    at <script>alert(1)</script>");
    assert.equal((await failOnce({ error_backtrace: "stale" })).job.error_backtrace, undefined);
    assert.equal(backtraceOf((await failOnce({ backtrace: 2 })).job).length, 2);
    const lines = backtraceOf((await failOnce({}, { backtrace: true }, forged)).job);
    assert.ok(lines.length > 2);
    assert.match(lines[0], /^forged \(.*retry.spec.js:\d+/);
    assert.doesNotMatch(lines.join(), /script|</);
  });

  it("writes its times in the unit that the payload came with", async () => {
    assert.match((await failOnce({ created_at: 1760000000123 })).text, /"failed_at":\d{13}[,}]/);
    assert.match((await failOnce({ created_at: 1760000000.5 })).text, /"failed_at":\d{10}\.\d+[,}]/);
  });

  it("is judged by the payload as it arrived, whatever middleware does to its copy", async () => {
    const tamper = (job, next) => (
      Object.assign(job, { retry: false, retry_count: 99, class: null }).args.pop(),
      next()
    );
    configureForTest({ serverMiddleware: [tamper] });
    const { place, job } = await failOnce({ args: [1] });
    assert.deepEqual([place, job.class, job.args, job.retry_count], ["retry", "Probe", [1], 0]);
  });

  it("takes the meaning of retry: true from maxRetries", async () => {
    configureForTest({ maxRetries: 3 });
    assert.equal((await failOnce({ retry: true, retry_count: 2 })).place, "dead");
    assert.equal((await failOnce({ retry: 4, retry_count: 2 })).place, "retry");
  });

  describe("for the last time", () => {
    async function survivorsOf(ages) {
      await redis.client.zAdd(
        "dead",
        ages.map((days, index) => ({ score: now() - days * 86_400, value: String(index) })),
      );
      await pushRaw(redis, { retry: 0 });
      await serve({ jobs: [failing()] });
      await eventually(() => deaths.length);
      return (await redis.client.zRange("dead", 0, -2)).map(Number);
    }

    it("trims the dead set to 180 days", async () => assert.deepEqual(await survivorsOf([181, 179]), [1]));

    it("trims it to 10,000 jobs, the oldest first", async () => {
      const survivors = await survivorsOf(Array.from({ length: 10_002 }, (_, index) => 100 - index / 1000));
      assert.deepEqual([survivors.length, survivors[0]], [9_999, 3]);
    });

    it("keeps as much as a Ruby fleet is set to keep", async () => {
      configureForTest({ deadMaxJobs: 3, deadTimeout: "365d" });
      assert.deepEqual(await survivorsOf([366, 300, 250, 200]), [2, 3]);
    });
  });

  describe("because its class is not deployed yet", () => {
    const Other = defineJob("Probes", () => {});

    it("is retried, and runs once the class is there", async () => {
      await pushRaw(redis, { args: [7] });
      const old = await serve({ jobs: [Other] });
      const [{ job }] = await waitForEntries(redis, "retry", 1);
      assert.equal(job.error_class, "UnknownJobError");
      assert.equal(job.error_message, 'This worker has no job named "Probe". Did you mean "Probes"?');
      await old.stop();

      await makeDue(redis, "retry");
      await serve({ jobs: [defineJob("Probe", (value) => attempts.push(value))] });
      await eventually(() => assert.deepEqual(attempts, [7]));
    });

    it("never vanishes", async () => {
      await pushRaw(redis, { retry: false });
      await pushRaw(redis, { retry: 0, dead: false });
      for (const name of ["constructor", "__proto__", "toString"]) await pushRaw(redis, { class: name, retry: 0 });
      await serve({ jobs: [Other] });
      await waitForEntries(redis, "dead", 5, (job) => job.error_class === "UnknownJobError");
    });
  });
});
