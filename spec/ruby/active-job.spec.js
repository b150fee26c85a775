import assert from "node:assert/strict";
import { actionMailer, activeJob, currentJob, defineJob, float, globalId, keywords } from "ts-sidekiq";
import * as testing from "ts-sidekiq/testing";
import { onCleanup } from "../support/cleanup.js";
import { eventually } from "../support/eventually.js";
import { fixture } from "../support/files.js";
import { useRedis } from "../support/redis.js";
import { renderPages, runRuby, startSidekiq } from "../support/ruby.js";
import { serve as serveWith } from "../support/server.js";

const file = fixture("rails/app.rb");
const Welcome = activeJob("WelcomeJob");
const user = globalId("gid://shop/User/7");

describe("Active Job", () => {
  const redis = useRedis();

  async function seenByRuby(count) {
    await startSidekiq(redis, { file, concurrency: 1 });
    await eventually(async () => assert.equal(await redis.client.lLen("seen"), count));
    return redis.client.lRange("seen", 0, -1);
  }

  const serve = (...jobs) => serveWith({ jobs });

  it("gives a Rails job records, symbols, times, exact numbers and keywords", async () => {
    const time = new Date("2030-01-02T03:04:05.678Z");
    await Welcome.performAsync(
      user,
      Symbol.for("pro"),
      [time],
      float(1),
      2n ** 62n,
      keywords({ plan: "gold", by: user }),
    );
    await Welcome.performBulk([[{ plan: "a hash" }, undefined], [globalId("shop", "User", "a b/ü")], []]);
    assert.deepEqual(await seenByRuby(4), [
      '[[User(7), :pro, [Time(2030-01-02T03:04:05.678Z)], 1.0, 4611686018427387904], "gold", {:by => User(7)}]',
      '[[{"plan" => "a hash"}], nil, {}]',
      "[[User(a b/ü)], nil, {}]",
      "[[], nil, {}]",
    ]);
  });

  it("delivers mail, with params and keywords", async () => {
    const Mail = actionMailer("UserMailer", "welcome");
    await Mail.deliverLater(user);
    await Mail.with({ inviter: user }).deliverLater(user, keywords({ plan: "gold" }));
    assert.deepEqual(await seenByRuby(2), ['[User(7), "none", {}]', '[User(7), "gold", {:inviter => User(7)}]']);
  });

  it("writes an envelope that Rails can retry and Sidekiq can show", async () => {
    await activeJob("RetryingJob").set({ queue: "low" }).performAsync();
    await Welcome.performIn("1h", user);
    await startSidekiq(redis, { file, queues: ["low"] });
    await eventually(async () => (await redis.client.zCard("schedule")) === 2);
    const scheduled = (await redis.client.zRange("schedule", 0, -1)).map((text) => JSON.parse(text));
    const retried = scheduled.find(({ wrapped }) => wrapped === "RetryingJob");
    assert.deepEqual([retried.queue, retried.args[0].executions], ["low", 1]);
    assert.match((await renderPages(redis, ["/scheduled"]))["/scheduled"].body, /WelcomeJob/);
  });

  it("refuses what Active Job cannot carry, and pushes nothing", async () => {
    const cycle = {};
    Object.assign(cycle, { left: cycle, right: cycle });
    for (const [value, message] of [
      [new Map(), /WelcomeJob.*arguments\[0\] is a Map/],
      [new Date("x"), /WelcomeJob: a Date is invalid/],
      [Symbol(), /a symbol needs a name/],
      [{ _aj_globalid: "gid://shop/Admin/1" }, /reserves the key "_aj_globalid"/],
      [cycle, /is a cycle/],
    ]) {
      await assert.rejects(Welcome.performAsync(value), { name: "UnsendableError", message });
    }
    assert.equal(await redis.client.dbSize(), 0);
    for (const parts of [["User/7"], ["gid://shop/User/"], ["gid://shop/User/%"], ["shop", "User", undefined], [7]])
      assert.throws(() => globalId(...parts), /globalId\(\) takes/);
    assert.throws(() => keywords([]), /plain object/);
  });

  it("reads the parts of a GlobalID", () => {
    const { app, model, id } = globalId("gid://shop/Billing::Invoice/a+b%2Fc?tenant=1");
    assert.deepEqual([app, model, id], ["shop", "Billing::Invoice", "a b/c"]);
  });

  it("runs a Node job by its wrapped name, with plain arguments", async () => {
    await runRuby(
      redis,
      `time = Time.utc(2030, 1, 2, 3, 4, 5)
      WelcomeJob.perform_later(User.new(7), :pro, [time, time.in_time_zone("Paris"), Date.new(2030, 1, 2), 5.minutes],
        {"a" => {b: 2**62}}.with_indifferent_access, plan: :gold)`,
      { file },
    );
    let call;
    await serve(
      defineJob("WelcomeJob", (...args) => void (call = { args, envelope: currentJob().payload.active_job })),
    );
    await eventually(() => call !== undefined);
    assert.deepEqual(call.args, [
      "gid://shop/User/7",
      "pro",
      ["2030-01-02T03:04:05.000000000Z", "2030-01-02T04:04:05.000000000+01:00", "2030-01-02", 300],
      { a: { b: 2n ** 62n } },
      { plan: "gold" },
    ]);
    assert.equal(call.envelope.locale, "en");
  });

  it("keeps the envelope when such a job fails", async () => {
    await Welcome.performAsync(user);
    const { args } = JSON.parse(await redis.client.lIndex("queue:default", 0));
    await serve(defineJob("WelcomeJob", () => Promise.reject(new Error("no"))));
    const retry = JSON.parse(await eventually(async () => (await redis.client.zRange("retry", 0, 0))[0] ?? null));
    assert.deepEqual([retry.args, retry.error_message, retry.active_job], [args, "no", undefined]);
  });

  it("runs a stand-in in the test modes", async () => {
    const calls = [];
    onCleanup(testing.disable);
    testing.inline({ jobs: [defineJob("WelcomeJob", (...args) => calls.push(args))] });
    await Welcome.performAsync(user, keywords({ plan: "gold" }));
    assert.deepEqual(calls, [["gid://shop/User/7", { plan: "gold" }]]);
  });
});
