import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import fc from "fast-check";
import { activeJob, currentJob, defineJob, remoteJob } from "ts-sidekiq";
import { eventually } from "../support/eventually.js";
import { fixture, tempDir } from "../support/files.js";
import { range } from "../support/range.js";
import { useRedis } from "../support/redis.js";
import { withRubyFile } from "../support/ruby-file.js";
import { renderPages, startSidekiq } from "../support/ruby.js";
import { captureLogs, entries, serve } from "../support/server.js";

const RUBY_JOB = `
  class RubyJob
    include Sidekiq::Worker
    def perform(number) = Sidekiq.redis { |redis| redis.rpush("ruby ran", number) }
  end`;

const RubyJob = remoteJob("RubyJob");

describe("a shared queue", () => {
  const redis = useRedis();
  let ran;
  let logs;
  const Render = defineJob("Pdf::Render", (number) => void ran.push(number));
  beforeEach(() => {
    ran = [];
    logs = captureLogs();
  });

  const queued = async () => (await redis.client.lRange("queue:default", 0, -1)).toReversed();
  const enqueue = (...texts) => redis.client.lPush("queue:default", texts);
  const ruby = (number) =>
    `{"class":"RubyJob","args":[${number},1.0,393087288629462191,{"class":"Pdf::Render"}],"jid":"r${number}"}`;
  const node = (number) => `{ "args": [${number}], "class": "Pdf\\u003a:Render", "jid": "n${number}" }`;

  /** A Ruby process that fetches nothing, as when it is quiet or all its threads are busy. */
  async function stalledRuby(queues = ["default"]) {
    await redis.client.hSet("ruby:1:abc", "info", JSON.stringify({ queues, labels: [] }));
    await redis.client.expire("ruby:1:abc", 60);
    await redis.client.sAdd("processes", "ruby:1:abc");
  }

  async function assertNothingFailed() {
    assert.deepEqual(
      [await redis.client.exists(["retry", "dead"]), Number(await redis.client.get("stat:failed"))],
      [0, 0],
    );
  }

  it("gives up our jobs from behind Ruby's, which stay in order and byte for byte", async () => {
    await stalledRuby();
    await enqueue(
      ...range(3_000).flatMap((number) => (number % 3 === 0 ? [ruby(number), node(number)] : ruby(number))),
    );
    await serve({ jobs: [Render], concurrency: 3 });
    await eventually(() => ran.length === 1_000);
    assert.deepEqual(
      ran,
      range(1_000).map((number) => 3 * number),
    );
    assert.deepEqual(await queued(), range(3_000).map(ruby));
    await assertNothingFailed();
  });

  it("walks a long queue once for each thousand of ours that stand far from both its ends", async () => {
    await stalledRuby();
    await enqueue(...range(2_000).map(ruby), ...range(6_000).map(node), ...range(2_000).map(ruby));
    await redis.client.configResetStat();
    await serve({ jobs: [Render], concurrency: 1 });
    await eventually(() => ran.length === 6_000, { timeout: 25_000 });
    assert.deepEqual(ran, range(6_000));
    assert.deepEqual(await queued(), [...range(2_000), ...range(2_000)].map(ruby));
    const walks = Number(/cmdstat_lrem:calls=(\d+)/.exec(await redis.client.info("commandstats"))[1]);
    assert.ok(walks <= 10, `${walks} walks`);
  });

  it("leaves no job beside the queue, where Ruby would never come for it", async () => {
    await stalledRuby();
    await redis.client.lPush("queue:ts-sidekiq:default", ruby(1));
    await serve({ jobs: [Render] });
    await eventually(async () => assert.deepEqual(await queued(), [ruby(1)]));
    await assertNothingFailed();
  });

  it("takes from the retry and dead sets only what Ruby failed for lack of our class", async () => {
    await stalledRuby();
    const failed = (number, error_message, more) =>
      JSON.stringify({
        class: "Pdf::Render",
        args: [number],
        queue: "default",
        retry: 5,
        retry_count: 0,
        error_class: "NameError",
        error_message,
        ...more,
      });
    const lacked = "uninitialized constant Pdf";
    const kept = {
      retry: [
        failed(10, "uninitialized constant Render"),
        failed(11, "uninitialized constant Pdf::Render::Font"),
        failed(12, "undefined local variable or method `x'"),
        failed(13, lacked, { class: "Pdf::Ruby" }),
        failed(14, lacked, { queue: "other" }),
      ],
      dead: [failed(15, lacked)],
    };
    const at = (seconds) => (value) => ({ value, score: Date.now() / 1000 + seconds });
    await redis.client.zAdd("retry", [...kept.retry, failed(1, lacked)].map(at(29)));
    await redis.client.zAdd("dead", [...kept.dead, failed(2, lacked, { retry: 0 })].map(at(0)));
    await serve({ jobs: [Render] });
    await eventually(() => assert.deepEqual(ran, [1, 2]));
    for (const set of ["retry", "dead"])
      assert.deepEqual(await redis.client.zRange(set, 0, -1).then((all) => all.toSorted()), kept[set].toSorted());
  });

  it("misses no job of ours, however pushes and Ruby's fetches fall", async () => {
    await stalledRuby();
    await serve({ jobs: [Render] });
    const steps = fc.sample(fc.tuple(fc.nat(120), fc.nat(3), fc.nat(150)), { seed: 7, numRuns: 25 });
    let [pushed, ours] = [0, 0];
    for (const [theirs, more, fetched] of steps) {
      await enqueue(...range(theirs).map(() => ruby(pushed++)), ...range(more + 1).map(() => node(ours++)));
      await eventually(() => ran.length === ours, { timeout: 8_000, interval: 2 });
      await redis.client.rPopCount("queue:default", fetched);
    }
    assert.deepEqual(ran, range(ours));
  });

  it("finds a job of ours that was put back in front", async () => {
    await stalledRuby();
    await enqueue(ruby(1), ruby(2), node(1));
    await serve({ jobs: [Render] });
    await eventually(() => ran.length === 1);
    await redis.client.rPush("queue:default", node(2));
    await eventually(() => ran.length === 2, { timeout: 8_000 });
  });

  it("runs a job that was put back before those that were moved aside after it", async () => {
    await stalledRuby();
    await enqueue(ruby(1), ruby(2), ruby(3), node(0));
    const server = await serve({ jobs: [Render] });
    await eventually(() => ran.length === 1);
    await server.stop();
    await redis.client.rPush("queue:default", node(1));
    await redis.client.lPush("queue:ts-sidekiq:default", node(2));
    await serve({ jobs: [Render], concurrency: 1 });
    await eventually(() => assert.deepEqual(ran, [0, 1, 2]));
  });

  it("costs few commands while it holds only Ruby's jobs, and holds up no other queue", async () => {
    await stalledRuby();
    await enqueue(...range(500).map(ruby));
    await serve({ jobs: [Render], queues: ["default", "node"] });
    await Render.set({ queue: "node" }).performAsync(1);
    await eventually(() => ran.length === 1);
    const commands = async () => Number(/total_commands_processed:(\d+)/.exec(await redis.client.info("stats"))[1]);
    await sleep(500);
    const [before, startedAt] = [await commands(), performance.now()];
    await sleep(1_000);
    const perSecond = (((await commands()) - before) * 1000) / (performance.now() - startedAt);
    assert.ok(perSecond < 150, `${perSecond} commands a second`);
  });

  it("puts back, in order, the jobs of a Ruby that has only just appeared", async () => {
    await serve({ jobs: [Render] });
    await stalledRuby();
    await enqueue(...range(5).map(ruby), node(1));
    await eventually(async () => assert.deepEqual([ran, await queued()], [[1], range(5).map(ruby)]));
    await assertNothingFailed();
  });

  it("keeps Ruby's jobs while it restarts, even if Node restarts too, but not for ever", async () => {
    await stalledRuby();
    await (await serve({ jobs: [Render] })).stop();
    await redis.client.del(["processes", "ruby:1:abc"]);
    await enqueue(ruby(1), node(1));
    await serve({ jobs: [Render] });
    await eventually(() => ran.length === 1);
    assert.deepEqual(await queued(), [ruby(1)]);

    const [record] = (await redis.client.zRangeWithScores("ts-sidekiq:sharers", 0, -1)).filter(
      ({ value }) => !value.includes("classes"),
    );
    assert.ok(record.score <= Date.now() + 300_000 && record.score > Date.now() + 200_000);
    await redis.client.zAdd("ts-sidekiq:sharers", { ...record, score: 1 });
    await eventually(async () => assert.equal((await entries(redis, "retry"))[0].job.error_class, "UnknownJobError"));
  });

  it("fails an unknown class when Ruby serves only other queues, or has handed it back", async () => {
    await stalledRuby(["mailers"]);
    await serve({ jobs: [Render], queues: ["default", "mailers"] });
    await RubyJob.performAsync(1);
    await redis.client.lPush(
      "queue:ts-sidekiq:mailers",
      '{"class":"Gone","args":[],"queue":"mailers","handed_back":true}',
    );
    await eventually(async () => (await redis.client.zCard("retry")) === 2);
  });

  it("takes an Active Job by its wrapped name, and leaves the others", async () => {
    await stalledRuby();
    await activeJob("WelcomeJob").performAsync(1);
    await activeJob("Pdf::Render").performAsync(2);
    await serve({ jobs: [Render] });
    await eventually(() => ran.length === 1);
    assert.deepEqual([ran, (await queued()).map((text) => JSON.parse(text).wrapped)], [[2], ["WelcomeJob"]]);
  });

  it("serves Node workers with different jobs, and fails what none of them has", async () => {
    const Other = defineJob("Other", (number) => void ran.push(number));
    await serve({ jobs: [Render] });
    await serve({ jobs: [Other] });
    await Promise.all(range(400).map((number) => (number % 2 ? Render : Other).performAsync(number)));
    await RubyJob.performAsync(1);
    await eventually(async () => ran.length === 400 && (await redis.client.zCard("retry")) > 0);
    assert.equal(new Set(ran).size, 400);
    assert.deepEqual(
      (await entries(redis, "retry")).map(({ job }) => job.class),
      ["RubyJob"],
    );
  });

  describe("with real Ruby", () => {
    async function runMixed(count) {
      for (const number of range(count)) await Promise.all([RubyJob.performAsync(number), Render.performAsync(number)]);
      await eventually(async () => assert.deepEqual([ran.length, await redis.client.lLen("ruby ran")], [count, count]));
      assert.equal(new Set(ran).size, count);
    }

    it("runs each job once on its own side, given the Ruby file", async () => {
      await startSidekiq(redis, {
        file: await withRubyFile(`TsSidekiq.job("Pdf::Render")\n${RUBY_JOB}`),
        concurrency: 5,
      });
      await serve({ jobs: [Render] });
      await runMixed(200);
      await assertNothingFailed();
    });

    const rails = `require ${JSON.stringify(fixture("rails/app.rb"))}`;

    it("hands back, byte for byte, what only Node has as a job and nobody declared, even with retry: false", async () => {
      await (await serve({ jobs: [Render] })).stop();
      const sidekiq = await startSidekiq(redis, {
        file: await withRubyFile(`${rails}\nmodule Pdf; Render = Struct.new(:id); end`),
        concurrency: 1,
      });
      const text = '{ "class":"Pdf::Render","args":[1,1.50,"é"],"retry":false,"jid":"a"}';
      await enqueue(text);
      await activeJob("Pdf::Render", { retry: false }).performAsync(2);
      await eventually(async () => (await redis.client.lLen("queue:ts-sidekiq:default")) === 2);
      assert.equal(
        await redis.client.lIndex("queue:ts-sidekiq:default", -1),
        text.replace(/}$/, ',"handed_back":true}'),
      );
      await serve({ jobs: [Render] });
      await eventually(() => assert.deepEqual(ran, [1, 2]));
      await sidekiq.stop();
      await assertNothingFailed();
    });

    it("keeps in the dead set a job that nobody has, but not one of Ruby's that ran", async () => {
      const broken = "class Broken; include Sidekiq::Worker; def perform = Missing; end";
      await startSidekiq(redis, { file: await withRubyFile(`${rails}\n${broken}`), concurrency: 1 });
      await remoteJob("Broken", { retry: false }).performAsync();
      await Render.set({ retry: false }).performAsync(1);
      await activeJob("GoneJob", { retry: false }).performAsync();
      await remoteJob("lower case", { retry: 0, dead: false }).performAsync();
      await eventually(async () =>
        assert.deepEqual(
          (await entries(redis, "dead")).map(({ job }) => job.wrapped ?? job.class),
          ["Pdf::Render", "GoneJob", "lower case"],
        ),
      );
      const { "/morgue": page } = await renderPages(redis, ["/morgue"]);
      assert.deepEqual([page.status, page.body.includes("uninitialized constant Pdf")], [200, true]);
    });

    it("takes back an Active Job, and a job with no retries, that Ruby failed for want of the file", async () => {
      await startSidekiq(redis, { file: fixture("rails/app.rb") });
      await activeJob("Pdf::Render").performAsync(1);
      await Render.set({ retry: 0 }).performAsync(2);
      await eventually(async () => (await redis.client.exists(["retry", "dead"])) === 2);
      await serve({ jobs: [Render] });
      await eventually(() => assert.deepEqual(ran, [1, 2]), { timeout: 12_000 });
    });

    it("keeps a handed-back job in sight until a Node worker comes", async () => {
      const sidekiq = await startSidekiq(redis, { file: await withRubyFile('TsSidekiq.job("Where")') });
      const Where = defineJob("Where", (id) => void ran.push([id, currentJob().queue, currentJob().attempt]), {
        retry: false,
      });
      await Where.performAsync(2n ** 62n);
      await sidekiq.waitForLog({ msg: "handed back to Node" });
      await sidekiq.stop();
      assert.ok(await redis.client.sIsMember("queues", "ts-sidekiq:default"));
      await serve({ jobs: [Where] });
      await eventually(() => assert.deepEqual(ran, [[2n ** 62n, "default", 1]]));
    });

    it("takes back, with no retry used, what Ruby failed for want of the file", async () => {
      const broken = "class Broken; include Sidekiq::Worker; def perform = Missing; end";
      await startSidekiq(redis, {
        file: `${await tempDir({ "app.rb": `${RUBY_JOB}\n${broken}` })}/app.rb`,
        concurrency: 5,
      });
      const Attempt = defineJob("Pdf::Render", (number) => currentJob().attempt === 1 && ran.push(number));
      const Broken = defineJob("Broken", () => {});
      await Broken.performAsync();
      await Render.performAsync(-1);
      await eventually(async () => (await redis.client.zCard("retry")) === 2);
      await serve({ jobs: [Attempt, Broken] });
      await eventually(() => ran.pop() === -1, { timeout: 12_000 });
      await runMixed(30);
      assert.deepEqual(
        (await entries(redis, "retry")).map(({ job }) => job.class),
        ["Broken"],
      );
      assert.equal(logs.filter(({ msg }) => msg.includes("ts-sidekiq ruby")).length, 1);
    });
  });
});
