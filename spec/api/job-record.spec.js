import assert from "node:assert/strict";
import { JobRecord } from "ts-sidekiq/api";
import { backtrace, EXACT, job, MALFORMED } from "./fixtures.js";

const record = (text) => new JobRecord(Buffer.from(text));
const shown = (fields) => {
  const { displayClass, displayArgsJson } = record(job(1, fields));
  return [displayClass, displayArgsJson];
};
const activeJob = (wrapped, args) => ({ class: "Sidekiq::ActiveJob::Wrapper", wrapped, args: [{ arguments: args }] });

describe("JobRecord", () => {
  it("keeps numbers exact", () => {
    const { args, displayArgsJson, requestId } = record(`{"class":"A",${EXACT}}`);
    assert.deepEqual(
      [args[0], displayArgsJson, requestId],
      [393087288629462191n, "[393087288629462191,1.0,[],{}]", "r-1"],
    );
  });

  it("finds a request id among Rails' CurrentAttributes, as a worker does", () => {
    assert.equal(record('{"class":"A","args":[],"cattr":{"request_id":"r-2"}}').requestId, "r-2");
  });

  it("shows an Active Job, a mail and a method call by their real names", () => {
    const args = [{ _aj_globalid: "gid://shop/User/7" }, { plan: "gold", _aj_ruby2_keywords: ["plan"] }];
    assert.deepEqual(shown(activeJob("Welcome", args)), ["Welcome", '["gid://shop/User/7",{"plan":"gold"}]']);
    const mail = activeJob("ActionMailer::MailDeliveryJob", ["UserMailer", "hello", "deliver_now", { args: [7] }]);
    assert.deepEqual(shown(mail), ["UserMailer#hello", "[7]"]);
    assert.deepEqual(shown({ class: "Report::Async::Proxy", args: ["do_work", "a,b", 7] }), [
      "Report#do_work",
      '["a,b",7]',
    ]);
    assert.deepEqual(shown({ display_class: "Customer#bill", args: ["Customer#bill", 7] }), ["Customer#bill", "[7]"]);
    assert.deepEqual(shown({ display_class: "Nice" }), ["Nice", "[1]"]);
  });

  it("hides an encrypted argument", () => {
    assert.deepEqual(shown({ encrypt: true, args: [1, "secret"] }), ["HardJob", '[1,"[encrypted data]"]']);
  });

  it("unpacks a backtrace", () => {
    assert.deepEqual(record(job(1, { error_backtrace: backtrace(["a.rb:1"]) })).errorBacktrace, ["a.rb:1"]);
  });

  it("answers every question about any bytes", () => {
    const getters = Object.getOwnPropertyNames(JobRecord.prototype);
    for (const bytes of MALFORMED) {
      const entry = record(bytes);
      for (const name of getters) assert.doesNotThrow(() => entry[name], name);
      assert.equal(typeof entry.displayClass, "string");
    }
  });
});
