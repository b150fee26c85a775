/** `[a, 1, b, 2]`, as Redis gives a hash, becomes `[[a, 1], [b, 2]]`. */
export function pairsOf<T>(flat: readonly T[]): [T, T][] {
  return Array.from({ length: flat.length / 2 }, (_, pair) => [flat[pair * 2]!, flat[pair * 2 + 1]!]);
}
