/** Jobs' arguments and results, as the command line reads and prints them. */

import { inspect } from "node:util";
import { toError } from "../base/thrown.js";
import { encodeJson } from "../wire/encode.js";
import { newJid } from "../wire/jid.js";
import { float } from "../wire/values.js";
import { UsageError } from "./usage-error.js";

const STRING_OR_NUMBER = /"(?:[^"\\]|\\.)*"|(-?\d[\d.eE+-]*)/g;
const EXAMPLE = `as in '[7, "text", {"key": true}]'`;

/** Keeps each number as it was typed: `1.0` stays a Float for Ruby, and a long integer keeps its digits. */
export function readArgs(text: string = "[]"): unknown[] {
  const json = text.trim();
  try {
    if (!Array.isArray(JSON.parse(json))) throw new Error("it is not an array");
  } catch (thrown) {
    throw new UsageError(
      `Cannot read the arguments: ${toError(thrown).message}. Give a JSON array in single quotes, ${EXAMPLE}.`,
    );
  }
  const mark = newJid();
  const marked = json.replaceAll(STRING_OR_NUMBER, (token, number?: string) => (number ? `"${mark}${number}"` : token));
  const revive = (_: string, value: unknown): unknown =>
    typeof value === "string" && value.startsWith(mark) ? numberOf(value.slice(mark.length)) : value;
  return JSON.parse(marked, revive) as unknown[];
}

function numberOf(token: string): unknown {
  if (/^-?\d+$/.test(token)) return BigInt(token);
  return Number.isFinite(Number(token)) ? float(Number(token)) : Number(token);
}

/** One line of JSON where JSON can hold the value, and otherwise as Node shows it. */
export function printResult(value: unknown): void {
  if (value === undefined) return;
  try {
    process.stdout.write(`${encodeJson(value, "")}\n`);
  } catch {
    process.stdout.write(`${inspect(value, { depth: null, maxArrayLength: null, maxStringLength: null })}\n`);
  }
}
