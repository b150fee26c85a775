import assert from "node:assert/strict";
import { currentJob, defineJob, float, remoteJob } from "ts-sidekiq";
import { eventually } from "../support/eventually.js";
import { fixture } from "../support/files.js";
import { useRedis } from "../support/redis.js";
import { runRuby, startSidekiq } from "../support/ruby.js";
import { entries, makeDue, pushRaw, serve, waitForEntries } from "../support/server.js";

const file = fixture("interop/jobs.rb");

describe("a Node worker beside real Sidekiq", () => {
  const redis = useRedis();
  const Fail = defineJob("Probe", () => assert.fail("failed in Node"), { backtrace: true });
  const processed = (count) => eventually(async () => Number(await redis.client.get("stat:processed")) >= count);

  it("runs what Ruby enqueues, in bulk and for later too", async () => {
    const seen = new Map();
    await serve({ jobs: [defineJob("Render", (...args) => seen.set(currentJob().jid, args))], queues: ["node"] });
    const jids = await runRuby(
      redis,
      `job = {"class" => "Render", "queue" => "node"}
       args = [393087288629462191, -2**64, 1.0, [], {}, nil, "é😀\\u2028\\0", {"b" => {"a" => [true]}}]
       [Sidekiq::Client.push(job.merge("args" => args)),
        Sidekiq::Client.push(job.merge("args" => args, "at" => Time.now.to_f + 0.2)),
        *Sidekiq::Client.push_bulk(job.merge("args" => [args, args]))]`,
    );
    await processed(4);
    const args = [393087288629462191n, -(2n ** 64n), 1, [], {}, null, "é😀\u2028\0", { b: { a: [true] } }];
    assert.deepEqual(seen, new Map(jids.map((jid) => [jid, args])));
  });

  it("enqueues what Ruby runs, and either side promotes it", async () => {
    const Inspect = remoteJob("Inspect", { queue: "ruby" });
    const args = [393087288629462191n, float(1), 1, [], {}, "é😀"];
    await Inspect.performAsync("at once", ...args);
    await Inspect.performIn("10h", "promoted by Node", ...args);
    await makeDue(redis, "schedule");
    const node = await serve({ jobs: [Fail] });
    await eventually(async () => (await redis.client.lLen("queue:ruby")) === 2);
    await node.stop();
    await Inspect.performIn("200ms", "promoted by Ruby", ...args);

    const ages = await runRuby(
      redis,
      'Sidekiq::Queue.new("ruby").flat_map { |job| [job.latency, Time.now - job.created_at] }',
    );
    assert.ok(ages.length === 4 && ages.every((seconds) => seconds >= 0 && seconds < 60), String(ages));
    const ruby = await startSidekiq(redis, { file, queues: ["ruby"], pollEvery: 0.1 });
    for (const how of ["at once", "promoted by Node", "promoted by Ruby"])
      await ruby.waitForLog({
        msg: `saw String "${how}", Integer 393087288629462191, Float 1.0, Integer 1, Array [], Hash {}, String "é😀"`,
      });
  });

  it("shares one job's retries with Ruby, turn by turn", async () => {
    const args = '"args":[393087288629462191,1.0,[],{}]';
    const retryAt = async (count) => (await waitForEntries(redis, "retry", 1, (job) => job.retry_count === count))[0];
    await runRuby(
      redis,
      'Sidekiq::Client.push("class" => "Probe", "args" => [393087288629462191, 1.0, [], {}], "retry" => 2, "locale" => "fr")',
    );
    const first = await serve({ jobs: [Fail] });
    const { job: inNode } = await retryAt(0);
    await first.stop();

    await makeDue(redis, "retry");
    const ruby = await startSidekiq(redis, { file, pollEvery: 0.1 });
    const { job: inRuby } = await retryAt(1);
    await ruby.kill();

    await makeDue(redis, "retry");
    await serve({ jobs: [Fail] });
    const [{ job, text }] = await waitForEntries(redis, "dead", 1);
    assert.deepEqual(
      [inNode, inRuby, job].map(({ error_message }) => error_message),
      ["failed in Node", "failed in Ruby", "failed in Node"],
    );
    assert.deepEqual(
      [job.retry_count, job.failed_at, job.locale, text.includes(args)],
      [2, inNode.failed_at, "fr", true],
    );
    assert.match(await runRuby(redis, "Sidekiq::DeadSet.new.first.error_backtrace.first"), /workers.spec.js:\d+/);
  });

  it("sends each failed job where Ruby would, with the same fields", async () => {
    const cases = [true, false, 0, 1, 3, "3", undefined].flatMap((retry) =>
      [undefined, -1, 0, 2, 23, 24].flatMap((retry_count) =>
        [{}, { dead: false }, { retry_queue: "slow" }, { backtrace: 2 }].map((more) => ({
          retry,
          ...(retry_count !== undefined && { retry_count, failed_at: 1760000000.5 }),
          ...more,
        })),
      ),
    );
    async function fates(start) {
      await redis.client.flushAll();
      for (const [index, fields] of cases.entries()) await pushRaw(redis, { ...fields, args: [index] });
      await pushRaw(redis, { retry: 0, args: [cases.length] });
      const stop = await start();
      await waitForEntries(redis, "dead", 1, (job) => job.args[0] === cases.length);
      await stop();
      const all = [];
      for (const set of ["retry", "dead"]) {
        for (const { job } of await entries(redis, set))
          all[job.args[0]] = {
            ...cases[job.args[0]],
            set,
            queue: job.queue,
            count: job.retry_count,
            keys: Object.keys(job)
              .filter((key) => key !== "retry")
              .toSorted(),
          };
      }
      return all;
    }
    const inRuby = await fates(async () => {
      const ruby = await startSidekiq(redis, { file, concurrency: 1 });
      return () => ruby.kill();
    });
    const inNode = await fates(async () => {
      const node = await serve({ jobs: [defineJob("Probe", () => assert.fail())], concurrency: 1 });
      return () => node.stop();
    });
    assert.ok(inRuby.filter(Boolean).length > 100);
    assert.deepEqual(inNode, inRuby);
  });
});
