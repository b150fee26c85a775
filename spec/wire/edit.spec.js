import assert from "node:assert/strict";
import fc from "fast-check";
import { editFields, fieldToken } from "#lib/wire/edit.js";
import { RUNS, space, text, token } from "./arbitraries.js";

const EDITED = ["queue", "at", "retry_count"];
const name = fc.oneof(fc.constantFrom(...EDITED), text);
const member = fc.tuple(name, token, space, space).map(([name, token, before, after]) => ({
  name,
  token,
  source: `${before}${JSON.stringify(name)}${after}:${token}`,
}));
const members = fc.array(member, { maxLength: 6 });
const edits = fc.dictionary(fc.constantFrom(...EDITED), fc.option(token, { nil: undefined }));
const objectOf = (members) => `{${members.map(({ source }) => source).join()}}`;

describe("the payload editor", () => {
  it("changes nothing when given no edits", () => {
    const check = (members, pad) => {
      const original = pad + objectOf(members) + pad;
      assert.equal(editFields(original, {}), original);
    };
    fc.assert(fc.property(members, space, check), RUNS);
  });

  it("sets, adds and removes top-level fields, and keeps every other byte in order", () => {
    const check = (members, edits) => {
      const kept = members.flatMap(({ name, token, source }) => {
        if (!Object.hasOwn(edits, name)) return [source];
        return edits[name] === undefined ? [] : [source.slice(0, -token.length) + edits[name]];
      });
      const added = Object.entries(edits)
        .filter(([name, token]) => token !== undefined && !members.some((member) => member.name === name))
        .map(([name, token]) => `"${name}":${token}`);
      assert.equal(editFields(objectOf(members), edits), `{${[...kept, ...added].join()}}`);
    };
    fc.assert(fc.property(members, edits, check), { ...RUNS, numRuns: 1_500 });
  });

  it("reads a field's own text, and the last of two as a parser does", () => {
    const check = (members, wanted) => {
      assert.equal(fieldToken(objectOf(members), wanted), members.findLast(({ name }) => name === wanted)?.token);
    };
    fc.assert(fc.property(members, name, check), RUNS);
  });

  it("knows a key that is spelled with escapes", () => {
    assert.equal(editFields('{"qu\\u0065ue":"a"}', { queue: '"b"' }), '{"qu\\u0065ue":"b"}');
  });

  it("adds to an empty object", () => {
    assert.deepEqual(JSON.parse(editFields("{ }", { a: "1" })), { a: 1 });
  });
});
