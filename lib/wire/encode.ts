import { Refusal } from "./refusal.js";
import { floatToken } from "./values.js";

/** Ruby's JSON parser refuses anything nested deeper. */
export const MAX_DEPTH = 100;
export const MAX_PAYLOAD_BYTES = 16 * 1024 * 1024;

/** Text without these needs no escapes and no look at its surrogates, and most text is so. */
// oxlint-disable-next-line no-control-regex
const SPECIAL = /["\\\x00-\x1f\ud800-\udfff]/;

/** A value that JSON or Ruby would damage. */
export class UnsendableError extends TypeError {
  override name = "UnsendableError";
}

/**
 * JSON that Ruby and Node read back as it was given. Anything else is refused with its path.
 * `subject` starts the message, as in "Cannot enqueue HardJob".
 */
export function encodeJson(value: unknown, subject: string | (() => string)): string {
  try {
    const text = write(value, 1, MAX_PAYLOAD_BYTES);
    // A character takes at most three bytes, so most texts need no counting.
    if (text.length * 3 > MAX_PAYLOAD_BYTES && Buffer.byteLength(text) > MAX_PAYLOAD_BYTES) throw tooLarge();
    return text;
  } catch (refusal) {
    if (!(refusal instanceof Refusal)) throw refusal;
    throw new UnsendableError(`${typeof subject === "string" ? subject : subject()}: ${refusal.describe()}`);
  }
}

/** A copy of the arrays and plain objects in a value, as deep as they can be sent. Anything else is shared. */
export function copyPlain<T>(value: T, copies = new Map<object, unknown>(), depth = 1): T {
  if (typeof value !== "object" || value === null || depth > MAX_DEPTH) return value;
  if (copies.has(value)) return copies.get(value) as T;
  // An array too long to send may be all holes, which a copy would fill.
  if (Array.isArray(value) ? value.length > MAX_PAYLOAD_BYTES : !isPlain(value)) return value;

  const copy = (Array.isArray(value) ? [...value] : { ...value }) as Record<string, unknown>;
  copies.set(value, copy);
  for (const key of Array.isArray(copy) ? copy.keys() : Object.keys(copy)) {
    copy[key] = copyPlain(copy[key], copies, depth + 1);
  }
  return copy as T;
}

function tooLarge(): Refusal {
  const limit = `${MAX_PAYLOAD_BYTES / 1024 / 1024} MiB`;
  return new Refusal(`is larger than the limit of ${limit}. Store the data elsewhere and pass its id.`, "size");
}

/**
 * Checks and writes in one walk, which is quicker than a check and then JSON.stringify, and can write a bigint.
 * `room` is how many characters are left, which ends the walk of a huge or endlessly shared structure.
 */
function write(value: unknown, depth: number, room: number): string {
  if (room < 0) throw tooLarge();
  switch (typeof value) {
    case "string":
      if (value.length > room) throw tooLarge();
      return writeText(value);
    case "number":
      checkNumber(value);
      return `${value}`;
    case "boolean":
    case "bigint":
      return `${value}`;
    case "object":
      return value === null ? "null" : writeObject(value, depth, room);
    case "undefined":
      throw new Refusal("is undefined, which JSON would turn into null. Pass null, or leave it off the end.");
    default:
      throw new Refusal(`is a ${typeof value}, which JSON cannot hold. Pass plain data, such as a name or an id.`);
  }
}

function writeText(text: string): string {
  if (!SPECIAL.test(text)) return `"${text}"`;
  if (text.isWellFormed()) return JSON.stringify(text);
  throw new Refusal(
    "holds half a surrogate pair, which Ruby cannot read. Cut text between characters, or call toWellFormed().",
  );
}

function writeObject(holder: object, depth: number, room: number): string {
  const isArray = Array.isArray(holder);
  if (!isArray && !isPlain(holder)) {
    const token = floatToken(holder);
    if (token === undefined) throw new Refusal(adviceFor(holder));
    return token;
  }
  if (depth > MAX_DEPTH) {
    throw new Refusal(
      `is nested past the ${MAX_DEPTH} levels that Ruby reads, of which the job takes two. Flatten it.`,
      "depth",
    );
  }
  let key: string | number = 0;
  let text = "";
  try {
    if (isArray) {
      for (; key < holder.length; key++)
        text += (key === 0 ? "" : ",") + write(holder[key], depth + 1, room - text.length);
      return `[${text}]`;
    }
    for (key of Object.keys(holder)) {
      const member = (holder as Record<string, unknown>)[key];
      if (member === undefined) continue;
      text += `${text === "" ? "" : ","}${writeText(key)}:${write(member, depth + 1, room - text.length)}`;
    }
    return `{${text}}`;
  } catch (refusal) {
    if (refusal instanceof Refusal) refusal.steps.push({ holder, key });
    throw refusal;
  }
}

function checkNumber(value: number): void {
  const size = Math.abs(value);
  if (size <= Number.MAX_SAFE_INTEGER) return;
  if (!Number.isFinite(value))
    throw new Refusal(`is ${value}, which JSON would turn into null. Pass null or a string.`);
  // From 1e21 on, JSON.stringify writes an exponent, which everyone reads as the same float.
  if (size < 1e21) {
    throw new Refusal(
      `is ${value}, past 2^53, where a number loses digits. Pass a bigint for an integer, or wrap it in float().`,
    );
  }
}

/** An object literal or a prototype-less object, from this realm or another (test runners make their own). */
export function isPlain(value: object): boolean {
  const prototype = Object.getPrototypeOf(value) as object | null;
  return prototype === Object.prototype || prototype === null || Object.getPrototypeOf(prototype) === null;
}

const ADVICE: Record<string, string> = {
  Date: "Pass date.toISOString().",
  Map: "Pass Object.fromEntries(map).",
  Set: "Pass [...set].",
  Buffer: 'Pass buffer.toString("base64").',
  Promise: "Await it first.",
  URL: "Pass url.href.",
  Object: "Spread it into a plain object: { ...value }.",
};

function adviceFor(instance: object): string {
  const name = instance.constructor?.name || "class instance";
  const advice = Object.hasOwn(ADVICE, name) ? ADVICE[name] : "Pass its id, or a plain object of its fields.";
  return `is ${/^[AEIO]/.test(name) ? "an" : "a"} ${name}, which would not arrive as one. ${advice}`;
}
