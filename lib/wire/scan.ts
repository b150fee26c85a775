/** Finding one's way in JSON text that is known to be valid, without decoding it. */

const QUOTE = 0x22;
const BACKSLASH = 0x5c;
const COMMA = 0x2c;

/** The index just past the string whose opening quote is at `start`. */
export function endOfString(text: string, start: number): number {
  for (let quote = text.indexOf('"', start + 1); quote >= 0; quote = text.indexOf('"', quote + 1)) {
    let before = quote - 1;
    while (text.charCodeAt(before) === BACKSLASH) before--;
    if ((quote - before) % 2 === 1) return quote + 1;
  }
  return text.length;
}

/** The index of the comma or bracket that ends the value at `start`, and how deeply that value nests. */
export function scanValue(text: string, start: number): { end: number; depth: number } {
  let open = 0;
  let depth = 0;
  let end = start;
  for (; end < text.length; end++) {
    const code = text.charCodeAt(end);
    if (code === QUOTE) end = endOfString(text, end) - 1;
    else if (code === 0x5b || code === 0x7b) depth = Math.max(depth, ++open);
    else if (code === 0x5d || code === 0x7d ? open-- === 0 : code === COMMA && open === 0) break;
  }
  return { end, depth };
}
