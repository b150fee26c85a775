import assert from "node:assert/strict";
import { runInNewContext } from "node:vm";
import fc from "fast-check";
import { defineJob, PerformLater } from "ts-sidekiq";
import { eventually } from "../support/eventually.js";
import { ODD, UNFIT_FOR_RUBY, UNREADABLE } from "../support/odd-payloads.js";
import { project } from "../support/project.js";
import { useRedis } from "../support/redis.js";
import { captureLogs, configureForTest, gate, makeDue, pushRaw, serve, waitForEntries } from "../support/server.js";
import { startWorker } from "../support/worker.js";

const bytesKeptIn = ({ job }) => Buffer.from(job.args[0], job.encoding);
const sorted = (payloads) => payloads.map((payload) => Buffer.from(payload)).toSorted((a, b) => a.compare(b));

describe("a worker given bad input", () => {
  const redis = useRedis();
  const processed = (count) =>
    eventually(async () => assert.equal(await redis.client.get("stat:processed"), String(count)));
  const Fail = defineJob("Probe", () => assert.fail("failed"));

  it("keeps the bytes of what is not a job in the dead set, tells the hooks, and runs the next job", async () => {
    const [logs, told, ran] = [captureLogs(), [], gate()];
    configureForTest({ onError: () => told.push("error"), onDeath: () => told.push("death") });
    for (const payload of [...UNREADABLE, {}]) await pushRaw(redis, payload);
    await serve({ jobs: [defineJob("Probe", ran.resolve)], concurrency: 1 });
    await ran;
    const dead = await waitForEntries(
      redis,
      "dead",
      UNREADABLE.length,
      (job) => job.error_class === "UnreadablePayloadError",
    );
    assert.deepEqual(sorted(dead.map(bytesKeptIn)), sorted(UNREADABLE));
    await eventually(() => told.length === 2 * UNREADABLE.length);
    assert.doesNotMatch(JSON.stringify(logs), /oops|script/);
  });

  it("runs a job whatever its other fields hold", async () => {
    captureLogs();
    for (const payload of ODD) await pushRaw(redis, payload);
    await serve({ jobs: [defineJob("Probe", () => {})] });
    await processed(ODD.length);
    assert.equal(await redis.client.exists(["retry", "dead"]), 0);
    assert.equal({}.a, undefined);
  });

  it("keeps a failed job that Ruby would lose in the dead set, byte for byte", async () => {
    for (const payload of UNFIT_FOR_RUBY) await pushRaw(redis, payload);
    await serve({ jobs: [Fail] });
    assert.deepEqual(
      sorted((await waitForEntries(redis, "dead", UNFIT_FOR_RUBY.length)).map(bytesKeptIn)),
      sorted(UNFIT_FOR_RUBY),
    );
  });

  it("loses no job among random ones that all fail", async () => {
    const names = [
      "retry",
      "retry_count",
      "retry_for",
      "failed_at",
      "created_at",
      "tags",
      "queue",
      "jid",
      "wrapped",
      "x",
    ];
    const fields = fc.dictionary(fc.constantFrom(...names), fc.jsonValue({ stringUnit: "binary" }));
    const samples = fc.sample(fields, { seed: 2, numRuns: 500 }).filter(({ retry }) => retry !== false);
    for (const [index, sample] of samples.entries()) await pushRaw(redis, { ...sample, args: [index] });
    await serve({ jobs: [Fail] });
    await processed(samples.length);
    assert.equal((await redis.client.zCard("retry")) + (await redis.client.zCard("dead")), samples.length);
  });

  it("hands over exact integers, and keeps args and others' fields through retry, promotion and requeue", async () => {
    const kept = '"args":[393087288629462191, 1.0, [], {}],"locale":"fr","cattr":{"2":1.0,"1":[]},"bid":"b-1","x":-0.0';
    const [seen, stuck] = [[], gate()];
    const Probe = defineJob("Probe", (...args) => {
      if (seen.push(structuredClone(args)) > 2) return stuck.resolve() ?? new Promise(() => {});
      args[2].push("changed");
      assert.fail("failed");
    });
    await pushRaw(redis, `{"class":"Probe",${kept},"jid":"a","queue":"default","created_at":1760000000.0}`);
    const server = await serve({ jobs: [Probe], timeout: "0s" });
    for (const count of [0, 1]) {
      assert.ok((await waitForEntries(redis, "retry", 1, (job) => job.retry_count === count))[0].text.includes(kept));
      await makeDue(redis, "retry");
    }
    await stuck;
    await server.stop();
    assert.ok(
      (await redis.client.lIndex("queue:default", 0)).startsWith(
        `{"class":"Probe",${kept},"jid":"a","queue":"default","created_at":1760000000.0,`,
      ),
    );
    assert.deepEqual(
      seen,
      Array.from({ length: 3 }, () => [393087288629462191n, 1, [], {}]),
    );
  });

  it("calls nothing that a proxy payload names unless it is declared", async () => {
    const calls = [];
    class Report extends PerformLater("Report", { doWork: true }) {
      static Async = this.async({ deserialize: () => (calls.push("deserialize"), new Report()) });
      doWork() {}
      destroy() {
        calls.push("destroy");
      }
    }
    const names = ["constructor", "destroy", "doWork", "__proto__", "toString", "", null, 7, ["do_work"], { a: 1 }];
    for (const args of [[], ...names.map((name) => [name])])
      await pushRaw(redis, { class: "Report::Async::Proxy", args });
    await serve({ jobs: [Report] });
    await waitForEntries(redis, "retry", names.length + 1, (job) => job.error_class === "UndeclaredMethodError");
    assert.deepEqual(calls, []);
  });

  it("retries a job whatever it throws", async () => {
    const boom = () => assert.fail("do not read me");
    const errorWith = (key, descriptor) => Object.defineProperty(new Error("odd"), key, descriptor);
    const revoked = Proxy.revocable({}, {});
    revoked.revoke();
    const circular = new Error("loop");
    circular.cause = circular;
    let reads = 0;
    const OTHER = /^Error: Something other than an Error was thrown: /;
    const UNREAD = /^Error: Something was thrown that throws when it is read$/;
    const THROWN = [
      ...[undefined, null, 0, 1n, Symbol("s"), () => {}, Object.create(null), [1], { message: "plain" }].map(
        (value) => [value, OTHER],
      ),
      ["text", /^Error: text$/],
      [revoked.proxy, UNREAD],
      [new Proxy(new Error("x"), { get: boom }), UNREAD],
      [new Proxy(new Error("x"), { has: boom }), /^Error: /],
      [errorWith("message", { get: boom }), UNREAD],
      [errorWith("message", { get: () => (reads++ === 0 ? "once" : boom()) }), /^Error: /],
      [errorWith("stack", { get: boom }), /^Error: odd$/],
      [errorWith("cause", { get: boom, enumerable: true }), /^Error: odd$/],
      [errorWith("name", { value: Symbol("s") }), /^Error: odd$/],
      [errorWith("name", { value: "<b>Bold</b>" }), /^‹b›Bold‹\/b›: odd$/],
      [errorWith("message", { value: { code: 7n } }), /^Error: \{ code: 7n \}$/],
      [Object.freeze(new TypeError("frozen")), /^TypeError: frozen$/],
      [new (class PaymentError extends Error {})("declined"), /^PaymentError: declined$/],
      [runInNewContext("new RangeError('from another realm')"), /^RangeError: from another realm$/],
      [new DOMException("gone", "AbortError"), /^AbortError: gone$/],
      [new AggregateError([new Error("refused")], ""), /^AggregateError: /],
      [circular, /^Error: loop$/],
      [new Error("half \ud83d\0"), /^Error: half \uFFFD.$/],
      [new Error(`x${"😀".repeat(1e6)}`), /^Error: x(😀){4999}\uFFFD$/u],
    ];
    const ways = {
      throws: (value) => {
        throw value;
      },
      rejects: (value) => Promise.reject(value),
    };
    captureLogs();
    const Throw = defineJob("Throw", (way, index) => ways[way](THROWN[index][0]), { backtrace: true });
    await Throw.performBulk(Object.keys(ways).flatMap((way) => THROWN.map((_, index) => [way, index])));
    await serve({ jobs: [Throw], concurrency: 1 });
    for (const { job } of await waitForEntries(redis, "retry", 2 * THROWN.length))
      assert.match(`${job.error_class}: ${job.error_message}`, THROWN[job.args[1]][1], String(job.args));
  });

  it("settles a job once, whatever it returns", async () => {
    // oxlint-disable-next-line unicorn/no-thenable
    const thenable = (then) => ({ then });
    const RESULTS = [
      thenable((resolve, reject) => (resolve(), resolve(), reject())),
      thenable((resolve, reject) => (reject(), resolve())),
      thenable(() => assert.fail("broken")),
      new Proxy({}, { get: () => assert.fail("broken") }),
      Symbol("s"),
    ];
    const Return = defineJob("Return", (index) => RESULTS[index]);
    await Return.performBulk(RESULTS.map((_, index) => [index]));
    await serve({ jobs: [Return], concurrency: 1 });
    await processed(RESULTS.length);
    assert.deepEqual(
      (await waitForEntries(redis, "retry", 3)).map(({ job }) => job.args[0]).toSorted((a, b) => a - b),
      [1, 2, 3],
    );
  });

  it("outlives the errors that a job lets escape, and names the job", async () => {
    const cwd = await project({
      "jobs.js": `import { defineJob } from "ts-sidekiq";
        const later = (message) => setTimeout(() => { throw new Error(message); });
        const overflow = () => overflow() + 1;
        const ways = {
          floating: () => void Promise.reject(new Error("floating")),
          waiting: () => new Promise(() => later("waiting")),
          outlived: () => void later("outlived"),
          overflow,
          fine() {},
        };
        export const Probe = defineJob("Probe", (way) => ways[way]());`,
    });
    const worker = await startWorker(redis, ["-r", "jobs.js", "-c", "1"], { cwd });
    const expected = {
      floating: "error during a promise that a job did not await",
      outlived: "error during a callback that outlived its job",
      overflow: "fail",
      waiting: "fail",
      fine: "done",
    };
    for (const [way, msg] of Object.entries(expected)) {
      await pushRaw(redis, { args: [way], jid: way });
      await worker.waitForLog({ jid: way, msg });
    }
  });
});
