import assert from "node:assert/strict";
import { tagsOf } from "#lib/logging/context.js";
import { useRedis } from "../support/redis.js";
import { runRuby } from "../support/ruby.js";

const symbol = (value) => ({ _aj_serialized: "ActiveJob::Serializers::SymbolSerializer", value });

describe("a request id among Rails' CurrentAttributes", () => {
  const redis = useRedis({ configure: false });

  it("is read from what this Sidekiq writes", async () => {
    await runRuby(
      redis,
      `require "active_support/all"
      require "active_job"
      require "sidekiq/middleware/current_attributes"
      class Current < ActiveSupport::CurrentAttributes
        attribute :user_id, :request_id
      end
      Sidekiq::CurrentAttributes.persist(Current)
      Current.set(user_id: 7, request_id: "r-1") { Sidekiq::Client.push("class" => "A", "args" => []) }`,
    );
    assert.deepEqual(tagsOf(JSON.parse(await redis.client.rPop("queue:default"))), { request_id: "r-1" });
  });

  it("is read in each shape, and from any of several classes", () => {
    for (const fields of [
      { cattr: { request_id: "r-1" } },
      {
        cattr: [
          [symbol("user"), 7],
          [symbol("request_id"), "r-1"],
        ],
      },
      { cattr: { user: 7 }, cattr_1: [["request_id", "r-1"]] },
      { cattr: { request_id: "other" }, request_id: "r-1" },
    ]) {
      assert.deepEqual(tagsOf(fields), { request_id: "r-1" });
    }
  });

  it("is absent from any other value", () => {
    for (const cattr of [null, 1, "x", [], [null, [null]], { request_id: null }, { request_id: {} }])
      assert.deepEqual(tagsOf({ cattr }), {});
  });
});
