import assert from "node:assert/strict";
import * as v from "valibot";
import { timeoutSchema } from "#lib/base/duration.js";
import { didYouMean } from "#lib/base/suggest.js";
import { optionsSchema, validate, wholeNumberSchema } from "#lib/base/validate.js";

const schema = optionsSchema({
  name: v.string(),
  retryQueue: v.optional(v.string()),
  mode: v.optional(v.picklist(["strict", "weighted"])),
  pool: v.optional(optionsSchema({ size: wholeNumberSchema(1, 9) })),
  password: v.optional(v.pipe(v.string(), v.minLength(20, "must be longer"))),
  timeout: v.optional(timeoutSchema),
});

describe("a wrong option", () => {
  const TIMER = "must be above zero and at most 24 days";
  const cases = [
    [{ retry_queue: "a" }, '"retry_queue" is not an option. Did you mean "retryQueue"?'],
    [{ zzz: 1 }, '"zzz" is not an option. The options are name, retryQueue, mode, pool, password, timeout.'],
    [{ name: 5 }, '"name" must be a string, but got 5'],
    [{ mode: "stirct" }, '"mode" must be one of "strict", "weighted", but got "stirct". Did you mean "strict"?'],
    [{ pool: {} }, '"pool.size" is required'],
    [{ pool: { size: 1.5 } }, '"pool.size" must be a whole number from 1 to 9, but got 1.5'],
    [{ pool: "a\n".repeat(500) }, `"pool" must be an object, but got "${"a\\n".repeat(49)}a…"`],
    [{ password: "hunter2" }, '"password" must be longer'],
    [{ timeout: "0s" }, `"timeout" ${TIMER}, but got "0s"`],
    [{ timeout: "25d" }, `"timeout" ${TIMER}, but got "25d"`],
  ];
  for (const [options, message] of cases) {
    it(`is told: ${message.slice(0, 60)}`, () => {
      assert.throws(() => validate(schema, { name: "a", ...options }, "here"), new TypeError("here: ".concat(message)));
    });
  }

  it("gets no suggestion that is far off", () => {
    assert.equal(didYouMean("x", ["db", "url"]), "");
    assert.equal(didYouMean("priority", ["queue", "retry"]), "");
    assert.equal(didYouMean("retries", ["queue", "retry", "retryFor"]), ' Did you mean "retry"?');
  });
});
