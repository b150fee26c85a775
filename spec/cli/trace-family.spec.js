import assert from "node:assert/strict";
import { Family } from "#lib/cli/trace/family.js";

describe("the family of a trace", () => {
  const jidOf = (number) => String(number).padStart(24, "a");

  for (const size of [3, 5_000]) {
    it(`of ${size} jobs has only the lines that name one of its ids read`, () => {
      const family = new Family();
      family.addRequest("req-7");
      family.addJob("custom_jid");
      for (let number = 0; number < size; number++) family.addJob(jidOf(number));

      const own = ["[req-7] Started", "jid=custom_jid", `jid=${jidOf(size - 1)} done`, `jid\\u003d${jidOf(2)}`];
      const others = ["[req-8] Started", `jid=${jidOf(size)} done`, `trace=${"f".repeat(32)}`];
      assert.deepEqual(
        [...own, ...others].filter((line) => family.mayOwn(line)),
        own,
      );
    });
  }
});
