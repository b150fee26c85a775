import assert from "node:assert/strict";
import { Witness } from "#lib/server/witness.js";

const LEASE = 15_000;
const STEP = 1_500;

/** A witness that renews on time, while `lapsed` stay lapsed. Each method gives how long it took to call one dead. */
function watching(lapsed = [["other", LEASE]]) {
  const witness = new Witness(LEASE);
  let now = 1_000_000;
  const renew = (after, wasEndingAt = now + LEASE) => witness.saw({ now: (now += after), wasEndingAt, lapsed });
  const untilVerdict = (first = renew(STEP)) => {
    let waited = 0;
    for (let dead = first; dead.length === 0; dead = renew(STEP)) waited += STEP;
    return waited;
  };
  return { witness, renew, untilVerdict };
}

describe("Witness", () => {
  it("gives the others two thirds of a lease after its own start, and then believes a lapse at once", () => {
    const { untilVerdict } = watching();
    assert.deepEqual([untilVerdict(), untilVerdict()], [10_500, 0]);
  });

  it("goes by the lapsed worker's own lease", () => {
    assert.equal(watching([["other", 60_000]]).untilVerdict(), 40_500);
  });

  const breaks = {
    "a failed renewal": ({ witness, renew }) => (witness.lostTouch(), renew(STEP)),
    "a freeze, or Redis's clock jumping ahead": ({ renew }) => renew(LEASE),
    "Redis's clock jumping back": ({ renew }) => renew(-LEASE),
    "Redis loading an old snapshot between two renewals": ({ renew }) => renew(STEP, 5),
  };
  for (const [name, cause] of Object.entries(breaks)) {
    it(`starts again after ${name}`, () => {
      const watch = watching();
      watch.untilVerdict();
      assert.equal(watch.untilVerdict(cause(watch)), 10_500);
    });
  }
});
