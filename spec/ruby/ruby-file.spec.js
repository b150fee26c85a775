import assert from "node:assert/strict";
import { push, withLogContext } from "ts-sidekiq";
import { rubyFile } from "#lib/ruby/ruby-file.js";
import { useRedis } from "../support/redis.js";
import { withRubyFile } from "../support/ruby-file.js";
import { runRuby, startSidekiq } from "../support/ruby.js";
import { runCli } from "../support/worker.js";

describe("the Ruby file", () => {
  const redis = useRedis();
  const queued = async (name) => (await redis.client.lRange(`queue:${name}`, 0, -1)).toReversed().map(JSON.parse);

  it("is printed whole by `ts-sidekiq ruby`", async () => {
    const { code, stdout } = await runCli(redis, ["ruby"]);
    assert.equal(code, 0);
    assert.equal(stdout.trim(), (await rubyFile()).trim());
    assert.doesNotMatch(stdout, /\{\{|undefined/);
  });

  it("declares Node jobs as constants, again without harm, and never over a Ruby class", async () => {
    const code = `
      2.times { TsSidekiq.job("Pdf::Render", queue: "node", retry: 2) }
      Pdf::Render.perform_async(7)
      [-> { TsSidekiq.job("String") }, -> { Pdf::Render.new.perform }].map { |act| act.call rescue $!.message }`;
    assert.deepEqual(await runRuby(redis, code, { file: await withRubyFile() }), [
      "String is already defined in Ruby, so it cannot be a Node job",
      "Pdf::Render runs in Node, and cannot be performed in Ruby",
    ]);
    const [job] = await queued("node");
    assert.deepEqual([job.class, job.args, job.retry], ["Pdf::Render", [7], 2]);
  });

  it("stamps the context and Rails' request id on what is enqueued, and on nothing later", async () => {
    const code = `
      TsSidekiq.with_context(request_id: "r-1") { TsSidekiq.with_context(user_id: 7) { Render.perform_async } }
      TsSidekiq::RequestId.new(->(_) { Render.perform_bulk([[]]) }).call("action_dispatch.request_id" => "r-2")
      Render.perform_async`;
    await runRuby(redis, code, { file: await withRubyFile('TsSidekiq.job("Render")') });
    assert.deepEqual(
      (await queued("default")).map((job) => [job.request_id, job.log_context]),
      [
        ["r-1", { user_id: 7 }],
        ["r-2", undefined],
        [undefined, undefined],
      ],
    );
  });

  it("puts a job's tags on its log lines and on its children", async () => {
    const file = await withRubyFile(`
      TsSidekiq.job("Render", queue: "node")
      class Parent
        include Sidekiq::Worker
        def perform = Render.perform_async
      end`);
    const jid = await withLogContext({ request_id: "r-1", user_id: 7 }, () => push({ class: "Parent", args: [] }));
    const sidekiq = await startSidekiq(redis, { file });
    for (const msg of ["start", "done"]) {
      const { ctx } = await sidekiq.waitForLog({ msg });
      assert.deepEqual([ctx.jid, ctx.request_id, ctx.user_id], [jid, "r-1", 7]);
    }
    const [child] = await queued("node");
    assert.deepEqual([child.request_id, child.parent_jid, child.log_context], ["r-1", jid, { user_id: 7 }]);
  });
});
