import assert from "node:assert/strict";
import { toMilliseconds } from "#lib/base/duration.js";

describe("a duration", () => {
  it("is read in each unit", () => {
    assert.deepEqual(
      ["250ms", "30s", "1.5m", "2h", "7d"].map(toMilliseconds),
      [250, 30_000, 90_000, 7_200_000, 604_800_000],
    );
  });

  it("is refused without a unit", () => {
    assert.throws(() => toMilliseconds("30"), /30s/);
  });
});
