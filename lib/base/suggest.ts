/** ` Did you mean "queue"?` when one of the known words is close to the given one, and otherwise nothing. */
export function didYouMean(word: string, known: Iterable<string>, quote = (match: string) => `"${match}"`): string {
  const wanted = bare(word.slice(0, 100));
  let best: string | undefined;
  let fewest = Math.max(2, Math.floor(wanted.length / 3)) + 1;
  for (const candidate of known) {
    const other = bare(candidate);
    const sharesStem = wanted.length > 3 && other.length > 3 && wanted.slice(0, 4) === other.slice(0, 4);
    const edits = Math.min(distance(wanted, other), sharesStem ? 2.5 : Infinity);
    if (edits < fewest && edits < wanted.length) [best, fewest] = [candidate, edits];
  }
  return best === undefined ? "" : ` Did you mean ${quote(best)}?`;
}

function bare(word: string): string {
  return word.toLowerCase().replaceAll(/[-_]/g, "");
}

/** Levenshtein distance. */
function distance(from: string, to: string): number {
  let above = Array.from({ length: to.length + 1 }, (_, column) => column);
  for (let line = 0; line < from.length; line++) {
    const row = [line + 1];
    for (let column = 0; column < to.length; column++) {
      const swap = above[column]! + (from[line] === to[column] ? 0 : 1);
      row.push(Math.min(swap, above[column + 1]! + 1, row[column]! + 1));
    }
    above = row;
  }
  return above[to.length]!;
}
