import { newJid } from "./jid.js";
import { endOfString } from "./scan.js";

/** 2^53 has 16 digits, so no shorter integer can be rounded. Spelled out, they let the search skip ahead. */
const LONG_DIGITS = new RegExp(`${"\\d".repeat(16)}+`, "g");
const BEFORE_A_VALUE = ":,[ \t\r\n";
const END_OF_A_VALUE = /\s*(?:[,\]}]|$)/y;

/** Stands before a long integer's digits while they pass through JSON.parse as a string. No payload can guess it. */
const MARK = `~${newJid().slice(0, 11)}`;

/** Like JSON.parse, but an integer that is beyond 2^53 becomes an exact bigint. */
export function decodeJson(text: string): unknown {
  try {
    return decode(text, false);
  } catch {
    // A mark inside a string always breaks the syntax, so only such a text pays for finding where the strings are.
    return decode(text, true);
  }
}

function decode(text: string, skipsStrings: boolean): unknown {
  let marked = "";
  let copied = 0;
  let outsideStrings = 0;

  LONG_DIGITS.lastIndex = 0;
  for (let match; (match = LONG_DIGITS.exec(text));) {
    const start = text[match.index - 1] === "-" ? match.index - 1 : match.index;
    const end = LONG_DIGITS.lastIndex;
    if (skipsStrings) outsideStrings = skipStrings(text, outsideStrings, start);
    if (outsideStrings > start || !isLongInteger(match[0], text, start, end)) continue;
    marked += `${text.slice(copied, start)}"${MARK}${text.slice(start, end)}"`;
    copied = end;
  }
  if (copied === 0) return JSON.parse(text);
  const root = { value: JSON.parse(marked + text.slice(copied)) as unknown };
  restore(root);
  return root.value;
}

/** Digits can also be a part of a float, or of something that is not JSON. */
function isLongInteger(digits: string, text: string, start: number, end: number): boolean {
  END_OF_A_VALUE.lastIndex = end;
  if (!BEFORE_A_VALUE.includes(text[start - 1] ?? " ") || !END_OF_A_VALUE.test(text) || digits[0] === "0") return false;
  return digits.length > 16 || !Number.isSafeInteger(Number(digits));
}

/** Steps over the strings that open between `from` and `to`. The answer is past `to` when `to` is inside one. */
function skipStrings(text: string, from: number, to: number): number {
  let position = from;
  while (position < to) position = text.charCodeAt(position) === 0x22 ? endOfString(text, position) : position + 1;
  return position;
}

/** Turns marked strings into bigints, in place. */
function restore(holder: Record<string, unknown>): void {
  if (Array.isArray(holder))
    for (let index = 0; index < holder.length; index++) restoreMember(holder, index, holder[index]);
  else for (const key in holder) restoreMember(holder, key, holder[key]);
}

function restoreMember(holder: Record<string, unknown>, key: string | number, member: unknown): void {
  if (typeof member === "object") {
    if (member !== null) restore(member as Record<string, unknown>);
  } else if (typeof member === "string" && member.charCodeAt(0) === 0x7e && member.slice(0, MARK.length) === MARK) {
    holder[key] = BigInt(member.slice(MARK.length));
  }
}
