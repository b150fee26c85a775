import assert from "node:assert/strict";
import { runInNewContext } from "node:vm";
import { summarize, toError } from "#lib/base/thrown.js";

describe("whatever is thrown", () => {
  it("stays itself if it is an error, from any realm", () => {
    for (const error of [new RangeError("a"), runInNewContext('new Error("a")')]) assert.equal(toError(error), error);
  });

  it("is named after its class when it sets no name", () => {
    class CardDeclined extends Error {}
    assert.equal(summarize(new CardDeclined()).name, "CardDeclined");
  });

  it("can be summarized", () => {
    const { proxy, revoke } = Proxy.revocable({}, {});
    revoke();
    const trap = (name) => Object.defineProperty(new Error(), name, { get: assert.fail });
    const odd = Object.assign(new Error(), { name: 1, message: {}, stack: null });
    const values = [
      undefined,
      null,
      1n,
      Symbol(),
      Object.create(null),
      proxy,
      odd,
      ...["name", "message", "stack"].map(trap),
    ];
    for (const value of values) {
      const { name, message, stack } = summarize(toError(value));
      assert.deepEqual([typeof name, typeof message, typeof stack], ["string", "string", "string"]);
    }
  });
});
