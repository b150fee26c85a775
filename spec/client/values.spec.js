import assert from "node:assert/strict";
import { float, remoteJob, UnsendableError } from "ts-sidekiq";
import { fixture } from "../support/files.js";
import { queued } from "../support/queues.js";
import { useRedis } from "../support/redis.js";
import { renderPages, runRuby, startSidekiq } from "../support/ruby.js";
import { configureForTest } from "../support/server.js";

const Plain = remoteJob("Plain");
const nested = (levels) => (levels === 0 ? 1 : [nested(levels - 1)]);

function cycle(fields) {
  const value = { ...fields };
  value.self = value;
  return value;
}

const REFUSED = [
  [NaN, " is NaN, which JSON would turn into null. Pass null"],
  [-Infinity, " is -Infinity"],
  [2 ** 60, " is 1152921504606847000, past 2^53"],
  [new Date(), " is a Date, which would not arrive as one. Pass date.toISOString()"],
  [new Map(), " is a Map"],
  [new Set(), " is a Set"],
  [Buffer.from("a"), " is a Buffer"],
  [new URL("https://example.org"), " is a URL, which would not arrive as one. Pass url.href"],
  [new Error("a"), " is an Error"],
  [Promise.resolve(), " is a Promise, which would not arrive as one. Await it first"],
  [Object(1), " is a Number"],
  [new (class User {})(), " is a User, which would not arrive as one. Pass its id"],
  [Object.create({ inherited: 1 }), " is an Object, which would not arrive as one. Spread it"],
  [() => {}, " is a function"],
  [Symbol("a"), " is a symbol"],
  [{ toJSON: () => 1 }, ".toJSON is a function"],
  [[undefined, 1], "[0] is undefined"],
  [Array(1), "[0] is undefined"],
  ["😀".slice(0, 1), " holds half a surrogate pair"],
  [{ "\uDE00": 1 }, '["\\ude00"] holds half a surrogate pair'],
  [cycle(), ".self is a cycle"],
  [cycle({ text: "x".repeat(1e6) }), ".self is a cycle"],
  [nested(98), "[0]… is nested past the 100 levels"],
];

describe("a job's arguments", () => {
  const redis = useRedis();

  for (const clientMiddleware of [undefined, [(_, next) => next()]]) {
    it(`are refused with their path and the fix, ${clientMiddleware ? "after" : "without"} middleware`, async () => {
      configureForTest({ clientMiddleware });
      for (const [when, words] of REFUSED) {
        const error = await Plain.performAsync("a", { when }).then(assert.fail, (error) => error);
        assert.ok(error instanceof UnsendableError);
        assert.ok(error.message.startsWith(`Cannot enqueue Plain: args[1].when${words}`), error.message);
      }
      assert.equal(await redis.client.dbSize(), 0);
    });
  }

  it("may end in undefined, but not have it before the end", async () => {
    await Plain.performAsync(1, { a: undefined }, undefined, undefined);
    assert.deepEqual((await queued(redis))[0].args, [1, {}]);
    await assert.rejects(Plain.performAsync(undefined, 1), /args\[0\] is undefined/);
  });

  it("may nest 98 deep, which is the most that Ruby reads", async () => {
    await Plain.performIn("1h", nested(98));
    await assert.rejects(Plain.performAsync(nested(99)), /nested past/);
    assert.deepEqual(await runRuby(redis, "Sidekiq::ScheduledSet.new.first.args"), [nested(98)]);
  });

  it("may fill 16 MiB, and no more", async () => {
    await Plain.performAsync("x".repeat(16 * 1024 * 1024 - 200));
    await assert.rejects(
      Plain.performAsync("x".repeat(16 * 1024 * 1024)),
      /Plain: the payload is larger than the limit of 16 MiB/,
    );
    assert.equal(await redis.client.lLen("queue:default"), 1);
  });

  it("reach a Ruby worker exactly", async () => {
    const ruby = await startSidekiq(redis, { file: fixture("client/jobs.rb") });
    const args = [393087288629462191n, -(2n ** 64n), float(1), 1, 0.1, 1e21, [], {}, null, "é😀\u2028\0", { 10: 1 }];
    const jid = await remoteJob("DescribeJob").performAsync(...args);
    await ruby.waitForLog((log) => log.msg === "done" && log.ctx.jid === jid);
    assert.deepEqual(JSON.parse(await redis.client.get("described")), [
      "Integer 393087288629462191",
      "Integer -18446744073709551616",
      "Float 1.0",
      "Integer 1",
      "Float 0.1",
      "Float 1.0e+21",
      "Array []",
      "Hash {}",
      "NilClass ",
      "String é😀\u2028\0",
      'Hash {"10":1}',
    ]);
  });
});

describe("a job's envelope", () => {
  const redis = useRedis();

  it("gives Ruby the right latency when the clock stands on a whole second", async () => {
    const { now } = Date;
    const second = Math.floor(now() / 1000) * 1000;
    Date.now = () => second;
    const pushed = Plain.performAsync();
    Date.now = now;
    await pushed;
    const latency = await runRuby(redis, "Sidekiq::Queue.new.latency");
    assert.ok(latency >= 0 && latency <= (Date.now() - second) / 1000 + 0.01, `${latency}`);
  });

  it("renders in Ruby's Web UI with every option set", async () => {
    const options = { retry: 3, retryQueue: "low", retryFor: "1h", dead: false, backtrace: 5, logLevel: "debug" };
    const Full = Plain.set({ ...options, tags: ["money"] });
    await Promise.all([Full.performAsync(1n << 60n), Full.performIn("1h", 1n << 60n)]);
    for (const { status, body } of Object.values(await renderPages(redis, ["/queues/default", "/scheduled"]))) {
      assert.equal(status, 200, body);
      assert.match(body, /money[^]*1152921504606846976/);
    }
  });
});
