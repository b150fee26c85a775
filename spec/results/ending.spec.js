import assert from "node:assert/strict";
import fc from "fast-check";
import { valueEnding, valueOf } from "#lib/results/ending.js";

const send = (value, format) => valueOf(valueEnding(value, "Cannot send", format));

describe("a result", () => {
  it("arrives as it left", () => {
    const leaf = fc.oneof(
      fc.string({ unit: "grapheme" }),
      fc.double(),
      fc.bigInt(),
      fc.date({ noInvalidDate: true }),
      fc.uint8Array().map((bytes) => Buffer.from(bytes)),
      fc.float32Array({ noNaN: true }),
      fc.constantFrom(null, undefined, true, -0, "\ud83d", "\uFEFFid,name".padEnd(70)),
    );
    const key = fc.oneof(
      fc.string({ unit: "grapheme" }),
      fc.constantFrom("__proto__", "constructor", "toJSON", "hasOwnProperty", "1", "a-b"),
    );
    const { value } = fc.letrec((tie) => ({
      value: fc.oneof(
        { maxDepth: 3 },
        leaf,
        fc.array(tie("value")),
        fc.array(tie("value")).map((items) => new Set(items)),
        fc.array(fc.tuple(leaf, tie("value"))).map((entries) => new Map(entries)),
        fc.array(fc.tuple(key, tie("value"))).map(Object.fromEntries),
      ),
    }));
    fc.assert(
      fc.property(value, (given) => assert.deepEqual(send(given), given)),
      { seed: 5, numRuns: 400 },
    );
  });

  it("is refused, with its path, where it would be changed", () => {
    const cycle = { rows: [] };
    cycle.rows.push(cycle);
    let shared = ["x".repeat(1000)];
    for (let level = 0; level < 60; level++) shared = [shared, shared];
    const refusals = [
      [{ run() {} }, /run is a function/],
      [[new (class Money {})()], /\[0\] is a Money/],
      [new Map([["a", new Error("x")]]), /is a Error/],
      [new (class Ids extends Set {})(), /the value is a Ids/],
      [cycle, /rows\[0\] is a cycle/],
      [shared, /the value is larger than the limit/],
    ];
    for (const [value, message] of refusals) assert.throws(() => send(value), { name: "ResultError", message });
  });

  it("is exact in JSON too, for Ruby", () => {
    assert.equal(send(2n ** 63n, "json"), 2n ** 63n);
    assert.equal(send(undefined, "json"), null);
    assert.throws(() => send({ at: new Date() }, "json"), /^ResultError: Cannot send: at is a Date/);
  });
});
