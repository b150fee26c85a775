import assert from "node:assert/strict";
import { currentInteraction, defineJob, push } from "ts-sidekiq";
import { eventually } from "../support/eventually.js";
import { useRedis } from "../support/redis.js";
import { withRubyFile } from "../support/ruby-file.js";
import { startSidekiq } from "../support/ruby.js";
import { makeDue, serve } from "../support/server.js";
import { reaches, record, tasksOf } from "./support.js";

const JOBS = `
TsSidekiq.job("Render", queue: "node")

class Fan
  include Sidekiq::Worker
  def perform
    Render.perform_async
    Sidekiq::Client.push_bulk("class" => Leaf, "args" => [[1], [2]])
    Leaf.perform_in(3600, 3)
  end
end

class Leaf
  include Sidekiq::Worker
  def perform(_) = nil
end

class Broken
  include Sidekiq::Worker
  def perform = raise(ArgumentError, "bad \\xFF" + "x" * 1000)
end
`;

describe("Ruby's jobs under an interaction", () => {
  const redis = useRedis();
  const start = async () => startSidekiq(redis, { file: await withRubyFile(JOBS), pollEvery: 0.1 });

  it("are tasks, and so are the jobs that they enqueue in either language", async () => {
    let user;
    await serve({ jobs: [defineJob("Render", () => (user = currentInteraction().user))], queues: ["node"] });
    const key = await record("mixed", () => push({ class: "Fan", args: [] }), { user: "ann" });
    await start();
    await reaches(key, { done: 4, scheduled: 1, total: 5 });
    const [fan, ...children] = await tasksOf(key);
    assert.deepEqual(
      children.map(({ name, state }) => `${name} ${state}`),
      ["Render done", "Leaf done", "Leaf done", "Leaf scheduled"],
    );
    assert(children.every(({ depth, parentJid }) => depth === 1 && parentJid === fan.jid));
    assert(fan.attempts === 1 && fan.startedAt <= children[0].enqueuedAt && fan.finishedAt >= fan.startedAt);
    assert(Math.abs(children[3].dueAt - children[3].enqueuedAt - 3_600_000) < 60_000);
    assert.equal(user, "ann");

    await makeDue(redis, "schedule");
    await reaches(key, { done: 5, total: 5, omitted: 0 });
  });

  it("show their retries and their death", async () => {
    const key = await record("failing", async () => {
      await push({ class: "Broken", args: [], retry: 1 });
      await push({ class: "Broken", args: [], retry: false });
    });
    await start();
    await reaches(key, { retrying: 1, discarded: 1 });
    await eventually(() => redis.client.zCard("retry"));
    await makeDue(redis, "retry");
    await reaches(key, { dead: 1, total: 2 });
    const [{ attempts, error }] = await tasksOf(key, { state: "dead" });
    assert.deepEqual([attempts, error.name, error.message.length], [2, "ArgumentError", 300]);
  });

  it("still run when the record cannot be written", async () => {
    const key = await record("broken", () => push({ class: "Fan", args: [] }));
    await redis.client.set(`ts-sidekiq:interaction:${key}:tasks`, "not a hash");
    const sidekiq = await start();
    await sidekiq.waitForLog((log) => log.msg === "done" && log.ctx.class === "Fan");
    assert.equal(await redis.client.lLen("queue:node"), 1);
  });
});
