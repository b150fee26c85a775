import assert from "node:assert/strict";
import fc from "fast-check";
import { Roster } from "#lib/server/roster.js";

describe("a roster", () => {
  it("agrees with a Set after any arrivals and departures", () => {
    const agrees = (toggles) => {
      const members = Array.from({ length: 6 }, (_, id) => ({ id, seat: undefined }));
      const [roster, set] = [new Roster(), new Set()];
      const viewOf = (all) => [all.size, [...all].map(({ id }) => id), members.map((member) => all.has(member))];
      for (const member of toggles.map((id) => members[id])) {
        for (const all of [roster, set]) if (!all.delete(member)) all.add(member);
        assert.deepEqual(viewOf(roster), viewOf(set));
      }
    };
    fc.assert(fc.property(fc.array(fc.nat(5), { size: "medium" }), agrees), { seed: 2 });
  });
});
