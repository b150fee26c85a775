import fc from "fast-check";

export const RUNS = { seed: 1, numRuns: 400 };

/** Any well-formed text, with plenty of what a scanner of JSON could trip on. */
export const text = fc.oneof(
  fc.string({ unit: "binary" }),
  fc.string({ unit: fc.constantFrom('"', "\\", "{", "}", "[", "]", ",", ":", " ", "9007199254740993", "é", "😀") }),
  fc.constantFrom("__proto__", "constructor", "toJSON", "10", "2", "class"),
);

const longInteger = fc
  .tuple(fc.bigInt(2n ** 53n, 2n ** 130n), fc.boolean())
  .map(([size, isNegative]) => (isNegative ? -size : size));
const number = fc.double({ noNaN: true, noDefaultInfinity: true }).filter((value) => {
  const size = Math.abs(value);
  return !Object.is(value, -0) && (size <= Number.MAX_SAFE_INTEGER || size >= 1e21);
});

/** Every value that must arrive as it was sent. */
export const { sendable } = fc.letrec((tie) => ({
  sendable: fc.oneof(
    { maxDepth: 4 },
    fc.oneof(text, number, fc.maxSafeInteger(), longInteger, fc.boolean(), fc.constant(null)),
    fc.array(tie("sendable"), { maxLength: 5 }),
    fc.array(fc.tuple(text, tie("sendable")), { maxLength: 5 }).map(Object.fromEntries),
  ),
}));

export const space = fc.constantFrom("", "", " ", "\n\t", "\r\n  ");
const padded = (token) => fc.tuple(space, token, space).map((parts) => parts.join(""));
const quoted = text.map((value) => JSON.stringify(value));

/** JSON text as someone else might write it, which decoding and encoding again would change. */
export const { token } = fc.letrec((tie) => ({
  token: fc.oneof(
    { maxDepth: 3 },
    fc.oneof(quoted, longInteger.map(String), fc.constantFrom("1.0", "-0.0", "1E+2", "null", '"\\u003c\\/"')),
    fc.array(padded(tie("token")), { maxLength: 4 }).map((items) => `[${items.join()}]`),
    fc
      .array(fc.tuple(padded(quoted), padded(tie("token"))), { maxLength: 4 })
      .map((members) => `{${members.map((member) => member.join(":")).join()}}`),
  ),
}));
