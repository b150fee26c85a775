import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { PerformLater } from "ts-sidekiq";
import { eventually } from "../support/eventually.js";
import { fixture } from "../support/files.js";
import { useRedis } from "../support/redis.js";
import { runRuby, startSidekiq } from "../support/ruby.js";
import { serve } from "../support/server.js";

const file = fixture("later/report.rb");
let calls;

function recorded(name) {
  return class extends PerformLater(name, { doWork: true, saveOrThrow: { as: "saveLater", wire: "save!" } }) {
    static Async = this.async({
      serialize: ({ id, format }) => [id, format],
      deserialize: async (...args) => Object.assign(new this(), { args }),
    });
    doWork() {
      calls.push([name, "doWork", ...this.args]);
    }
    saveOrThrow() {
      calls.push([name, "saveOrThrow", ...this.args]);
    }
  };
}
const Report = recorded("Report");

describe("perform-later with Ruby", () => {
  const redis = useRedis();
  beforeEach(() => (calls = []));

  async function callsMade(count) {
    await serve({ jobs: [Report, recorded("Admin::Export")], concurrency: 1 });
    await eventually(() => calls.length === count);
    return calls;
  }

  it("runs in Ruby what Node enqueued", async () => {
    await Report.doWorkLater({ id: 393087288629462191n, format: "csv" });
    await Report.saveLater({ id: "a", format: "pdf" });
    await startSidekiq(redis, { file, concurrency: 1 });
    await eventually(async () => (await redis.client.lLen("calls")) === 2);
    assert.deepEqual(await redis.client.lRange("calls", 0, -1), ["do_work 393087288629462191 csv", 'save! "a" pdf']);
  });

  it("runs in Node what Ruby enqueued", async () => {
    const code = 'Report::Async::Proxy.perform_bulk([["do_work", 393087288629462191, "csv"], ["save!", "a", "pdf"]])';
    await runRuby(redis, code, { file });
    assert.deepEqual(await callsMade(2), [
      ["Report", "doWork", 393087288629462191n, "csv"],
      ["Report", "saveOrThrow", "a", "pdf"],
    ]);
  });

  for (const version of ["6.4.1", "7.3.10", "8.1.7"]) {
    it(`runs what the gem wrote on Sidekiq ${version}`, async () => {
      const capture = JSON.parse(readFileSync(fixture(`captures/sidekiq-${version}.json`), "utf8"));
      await redis.client.rPush(
        "queue:default",
        capture["queue:default"].value.filter((text) => text.includes("::Async::Proxy")),
      );
      assert.deepEqual(await callsMade(3), [
        ["Report", "doWork"],
        ["Report", "doWork", 7],
        ["Admin::Export", "saveOrThrow", 7, "csv"],
      ]);
    });
  }
});
