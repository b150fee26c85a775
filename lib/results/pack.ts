import { types } from "node:util";
import { deserialize, serialize } from "node:v8";
import { Packr } from "msgpackr/pack";
import { isPlain, MAX_DEPTH } from "../wire/encode.js";
import { Refusal } from "../wire/refusal.js";

export const MAX_RESULT_BYTES = 32 * 1024 * 1024;

const packr = new Packr({ moreTypes: true, copyBuffers: true, useBigIntExtension: true, useToJSON: false });

const [MESSAGE_PACK, V8] = [Buffer.from("m"), Buffer.from("v")];

/** A letter for the format, then bytes that read back as the value. Throws a Refusal for one that would be changed. */
export function pack(value: unknown): Buffer {
  const survey = new Survey();
  survey.visit(value, 1);
  const bytes = Buffer.concat(survey.suitsMsgpackr ? [MESSAGE_PACK, packr.pack(value)] : [V8, serialize(value)]);
  if (bytes.length > MAX_RESULT_BYTES) throw tooLarge();
  return bytes;
}

export function unpack(bytes: Buffer): unknown {
  return bytes[0] === V8[0] ? deserialize(Buffer.from(bytes.subarray(1))) : packr.unpack(bytes.subarray(1));
}

function tooLarge(): Refusal {
  const limit = `${MAX_RESULT_BYTES / 1024 / 1024} MiB`;
  return new Refusal(`is larger than the limit of ${limit}. Store the data elsewhere and return its id.`, "size");
}

class Survey {
  /** msgpackr turns -0 into 0, renames `__proto__`, and alters text with a leading BOM or half a surrogate pair. */
  suitsMsgpackr = true;
  /** A lower bound on the size, which ends the walk of a huge or endlessly shared structure. */
  #bytes = 0;

  visit(value: unknown, depth: number): void {
    this.#bytes += typeof value === "string" ? value.length + 1 : 1;
    if (this.#bytes > MAX_RESULT_BYTES) throw tooLarge();
    switch (typeof value) {
      case "function":
      case "symbol":
        throw new Refusal(`is a ${typeof value}, which cannot be sent. Return plain data.`);
      case "string":
        this.suitsMsgpackr &&= !value.startsWith("\uFEFF") && value.isWellFormed();
        return;
      case "number":
        this.suitsMsgpackr &&= !Object.is(value, -0);
        return;
      case "object":
        if (types.isTypedArray(value) || types.isArrayBuffer(value)) this.#bytes += value.byteLength;
        else if (value !== null && !types.isDate(value)) this.#visitMembers(value, depth);
    }
  }

  #visitMembers(holder: object, depth: number): void {
    if (depth > MAX_DEPTH) throw new Refusal(`is nested past ${MAX_DEPTH} levels. Flatten it.`, "depth");
    for (const [key, member] of membersOf(holder)) {
      try {
        this.suitsMsgpackr &&= key !== "__proto__";
        if (typeof key === "string") this.visit(key, depth);
        this.visit(member, depth + 1);
      } catch (refusal) {
        if (refusal instanceof Refusal) refusal.steps.push({ holder, key });
        throw refusal;
      }
    }
  }
}

function membersOf(holder: object): Iterable<[string | number, unknown]> {
  if (isPlain(holder)) return Object.entries(holder);
  const name = holder.constructor?.name || "class instance";
  // By name, so that subclasses are refused and another realm's are not.
  if (name === "Array") return (holder as unknown[]).entries();
  if (name === "Set" || name === "Map") return [...(holder as Iterable<unknown>)].entries();
  throw new Refusal(`is a ${name}, which would not arrive as one. Return its id, or a plain object of its fields.`);
}
