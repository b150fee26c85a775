import { newJid } from "./jid.js";
import { endOfString } from "./scan.js";

/** 2^53 has 16 digits, so no shorter integer can be rounded. */
const LONG_INTEGER = /[:,[\s](-?[1-9]\d{15,})(?=\s*[,\]}])/g;

/** Stands before a long integer's digits while they pass through JSON.parse as a string. No payload can guess it. */
const MARK = `~${newJid()}`;

/** Like JSON.parse, but an integer that is beyond 2^53 becomes an exact bigint. */
export function decodeJson(text: string): unknown {
  let marked = "";
  let copied = 0;
  let outsideStrings = 0;
  let count = 0;

  LONG_INTEGER.lastIndex = 0;
  for (let match; (match = LONG_INTEGER.exec(text));) {
    const digits = match[1]!;
    const start = match.index + 1;
    outsideStrings = skipStrings(text, outsideStrings, start);
    if (outsideStrings > start || Number.isSafeInteger(Number(digits))) continue;
    marked += `${text.slice(copied, start)}"${MARK}${digits}"`;
    copied = start + digits.length;
    count++;
  }
  if (count === 0) return parseUnmarked(text);

  const value: unknown = JSON.parse(marked + text.slice(copied));
  restore(value as Record<string, unknown>, count);
  return value;
}

/** The pattern finds only the integers inside an array or object, and the whole text may be one. */
function parseUnmarked(text: string): unknown {
  const value: unknown = JSON.parse(text);
  return typeof value === "number" && !Number.isSafeInteger(value) && !/[.e]/i.test(text) ? BigInt(text) : value;
}

/** Steps over the strings that open between `from` and `to`. The answer is past `to` when `to` is inside one. */
function skipStrings(text: string, from: number, to: number): number {
  let position = from;
  while (position < to) position = text.charCodeAt(position) === 0x22 ? endOfString(text, position) : position + 1;
  return position;
}

/** Turns marked strings into bigints until none is left to find, and says how many are. */
function restore(holder: Record<string, unknown>, count: number): number {
  let left = count;
  for (const key of Array.isArray(holder) ? holder.keys() : Object.keys(holder)) {
    const value = holder[key];
    if (typeof value === "object" && value !== null) {
      left = restore(value as Record<string, unknown>, left);
    } else if (typeof value === "string" && value.startsWith(MARK)) {
      holder[key] = BigInt(value.slice(MARK.length));
      left--;
    }
    if (left === 0) break;
  }
  return left;
}
