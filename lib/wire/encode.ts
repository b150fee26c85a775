import { Refusal } from "./refusal.js";
import { floatToken } from "./values.js";

/** Ruby's JSON parser refuses anything nested deeper. */
export const MAX_DEPTH = 100;
export const MAX_PAYLOAD_BYTES = 16 * 1024 * 1024;

/** The longest number, such as -0.0000012345678901234567, and its comma. An escaped character takes less. */
const MOST_BYTES_PER_VALUE = 26;

/** A value that JSON or Ruby would damage. */
export class UnsendableError extends TypeError {
  override name = "UnsendableError";
}

/**
 * JSON that Ruby and Node read back as it was given. Anything else is refused with its path.
 * `subject` starts the message, as in "Cannot enqueue HardJob".
 */
export function encodeJson(value: unknown, subject: string): string {
  const survey = new Survey();
  try {
    survey.visit(value, 1);
    const text = survey.needsOwnTokens ? write(value) : JSON.stringify(value);
    // A character takes at most three bytes, so most texts need no counting.
    if (text.length * 3 > MAX_PAYLOAD_BYTES && Buffer.byteLength(text) > MAX_PAYLOAD_BYTES) throw tooLarge();
    return text;
  } catch (refusal) {
    if (!(refusal instanceof Refusal)) throw refusal;
    throw new UnsendableError(`${subject}: ${refusal.describe()}`);
  }
}

/** Refuses what `encodeJson` would, mostly without writing any text, and gives a lower bound on the size. */
export function checkJson(value: unknown, subject: () => string): number {
  const survey = new Survey();
  try {
    survey.visit(value, 1);
    if (survey.bytes * MOST_BYTES_PER_VALUE < MAX_PAYLOAD_BYTES) return survey.bytes;
  } catch {
    // The encoder meets the same fault, and puts it into words.
  }
  return encodeJson(value, subject()).length;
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

class Survey {
  /** Whether there is a bigint, a float() or a hidden `toJSON`, any of which JSON.stringify would get wrong. */
  needsOwnTokens = false;
  /** A lower bound on the size, which ends the walk of a huge or endlessly shared structure. */
  bytes = 0;

  visit(value: unknown, depth: number): void {
    if (++this.bytes > MAX_PAYLOAD_BYTES) throw tooLarge();
    switch (typeof value) {
      case "string":
        return this.#visitText(value);
      case "number":
        return checkNumber(value);
      case "boolean":
        return;
      case "bigint":
        this.needsOwnTokens = true;
        this.bytes += value.toString().length - 1;
        return;
      case "object":
        return value === null ? undefined : this.#visitObject(value, depth);
      case "undefined":
        throw new Refusal("is undefined, which JSON would turn into null. Pass null, or leave it off the end.");
      default:
        throw new Refusal(`is a ${typeof value}, which JSON cannot hold. Pass plain data, such as a name or an id.`);
    }
  }

  #visitText(text: string): void {
    this.bytes += text.length + 1;
    if (text.isWellFormed()) return;
    throw new Refusal(
      "holds half a surrogate pair, which Ruby cannot read. Cut text between characters, or call toWellFormed().",
    );
  }

  #visitObject(holder: object, depth: number): void {
    const isArray = Array.isArray(holder);
    if (!isArray && !isPlain(holder)) {
      if (floatToken(holder) === undefined) throw new Refusal(adviceFor(holder));
      this.needsOwnTokens = true;
      return;
    }
    if (depth > MAX_DEPTH) {
      throw new Refusal(
        `is nested past the ${MAX_DEPTH} levels that Ruby reads, of which the job takes two. Flatten it.`,
        "depth",
      );
    }
    if ("toJSON" in holder) this.needsOwnTokens = true;
    let key: string | number = 0;
    try {
      if (isArray) {
        for (; key < holder.length; key++) this.visit(holder[key], depth + 1);
        return;
      }
      for (key of Object.keys(holder)) {
        this.#visitText(key);
        const member = (holder as Record<string, unknown>)[key];
        if (member !== undefined) this.visit(member, depth + 1);
      }
    } catch (refusal) {
      if (refusal instanceof Refusal) refusal.steps.push({ holder, key });
      throw refusal;
    }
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

function write(value: unknown): string {
  if (typeof value === "bigint") return value.toString();
  if (typeof value !== "object" || value === null) return JSON.stringify(value);
  if (Array.isArray(value)) return `[${Array.from(value, write).join(",")}]`;
  const members = Object.entries(value).filter(([, member]) => member !== undefined);
  return (
    floatToken(value) ?? `{${members.map(([key, member]) => `${JSON.stringify(key)}:${write(member)}`).join(",")}}`
  );
}
