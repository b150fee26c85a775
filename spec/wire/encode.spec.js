import assert from "node:assert/strict";
import { runInNewContext } from "node:vm";
import fc from "fast-check";
import { float } from "ts-sidekiq";
import { decodeJson } from "#lib/wire/decode.js";
import { copyPlain, encodeJson, MAX_PAYLOAD_BYTES } from "#lib/wire/encode.js";
import { RUNS, sendable, space, text, token } from "./arbitraries.js";

const encode = (value) => encodeJson(value, "Subject");

describe("the encoder", () => {
  it("writes every sendable value so that it is read back the same", () => {
    fc.assert(
      fc.property(sendable, (value) => assert.deepEqual(decodeJson(encode(value)), value)),
      RUNS,
    );
  });

  it("writes float() as a token that Ruby reads as a Float", () => {
    assert.equal(
      encode([1, -0, 2.5, 1e20, 1e21, 1e-7].map(float)),
      "[1.0,-0.0,2.5,100000000000000000000.0,1e+21,1e-7]",
    );
    assert.equal(float(2) + 1, 3);
    assert.throws(() => float("1"), /finite number, but got '1'/);
    assert.throws(() => float(NaN), /finite number/);
  });

  it("leaves out undefined properties, with or without a bigint beside them", () => {
    assert.equal(encode({ a: undefined, b: 1 }), '{"b":1}');
    assert.equal(encode({ a: undefined, b: 1n }), '{"b":1}');
  });

  it("takes plain objects without a prototype, or from another realm", () => {
    const bare = Object.assign(Object.create(null), { a: 1 });
    assert.equal(encode([bare, runInNewContext("({ b: [2] })")]), '[{"a":1},{"b":[2]}]');
  });

  it("writes what it checked, and not what a hidden toJSON gives", () => {
    const sly = (holder) => Object.defineProperty(holder, "toJSON", { value: () => NaN });
    assert.equal(encode([sly([1]), sly({ a: 2 })]), '[[1],{"a":2}]');
  });

  it("counts the size limit in bytes", () => {
    assert.equal(encode("x".repeat(MAX_PAYLOAD_BYTES - 2)).length, MAX_PAYLOAD_BYTES);
    for (const value of ["x".repeat(MAX_PAYLOAD_BYTES - 1), "€".repeat(6e6), "\0".repeat(3e6)]) {
      assert.throws(() => encode(value), /larger than the limit of 16 MiB/);
      assert.throws(() => encodeJson(value, () => "Subject"), /^UnsendableError: Subject: .* 16 MiB/);
    }
  });

  it("gives up on a small structure that would expand without end", () => {
    let shared = ["x".repeat(100)];
    for (let level = 0; level < 60; level++) shared = [shared, shared];
    assert.throws(() => encode(copyPlain(shared)), /larger than the limit/);
  });

  it("copies plain data, and shares the rest", () => {
    fc.assert(
      fc.property(sendable, (value) => assert.deepEqual(copyPlain(value), value)),
      RUNS,
    );
    const original = { list: [{}], date: new Date() };
    const copy = copyPlain(original);
    assert.notEqual(copy.list[0], original.list[0]);
    assert.equal(copy.date, original.date);
  });
});

describe("the decoder", () => {
  it("gives a bigint only for an integer beyond 2^53", () => {
    assert.deepEqual(
      decodeJson("[9007199254740991,9007199254740992,-393087288629462191,9007199254740993.0,1e17,0.12345678901234567]"),
      [9007199254740991, 9007199254740992n, -393087288629462191n, 2 ** 53, 1e17, Number("0.12345678901234567")],
    );
  });

  it("reads a long integer wherever it stands, and leaves those in text alone", () => {
    const check = (before, pad) => {
      const json = `{${JSON.stringify(before)}:${pad}393087288629462191${pad}}`;
      assert.deepEqual(Object.entries(decodeJson(json)), [[before, 393087288629462191n]]);
      assert.equal(decodeJson(`${pad}393087288629462191${pad}`), 393087288629462191n);
    };
    fc.assert(fc.property(text, space, check), RUNS);
  });

  it("agrees with JSON.parse on everything else, broken text included", () => {
    const outcome = (parse, json) => {
      try {
        return JSON.stringify(parse(json), (_, value) => (typeof value === "bigint" ? Number(value) : value));
      } catch (error) {
        return error.name;
      }
    };
    const check = (json, cut) => {
      for (const given of [json, json.slice(0, cut) + json.slice(cut + 1)]) {
        assert.equal(outcome(decodeJson, given), outcome(JSON.parse, given));
      }
    };
    fc.assert(fc.property(token, fc.nat(60), check), RUNS);
  });

  it("reads a list of 100,000 long ids", () => {
    const ids = Array.from({ length: 100_000 }, (_, index) => 2n ** 60n + BigInt(index));
    assert.deepEqual(decodeJson(`[${ids.join()}]`), ids);
  });
});
