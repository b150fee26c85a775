import { createHash } from "node:crypto";

/** A stream of choices that depends only on the seed and its name, so that one part's timing cannot shift another's. */
export function seeded(seed, name) {
  let draws = 0;
  const fraction = () => createHash("sha256").update(`${seed}/${name}/${draws++}`).digest().readUInt32BE() / 2 ** 32;
  const between = (least, most) => least + Math.floor(fraction() * (most - least + 1));
  return {
    fraction,
    between,
    pick: (items) => items[between(0, items.length - 1)],
    shuffle: (items) =>
      items
        .map((item) => [fraction(), item])
        .toSorted(([one], [other]) => one - other)
        .map(([, item]) => item),
  };
}
