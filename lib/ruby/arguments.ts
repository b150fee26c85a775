/** The values that Active Job can carry beyond JSON, and how they are written. */

import { inspect, types } from "node:util";
import { isMark, MARKS, SERIALIZERS } from "../wire/active-job.js";
import { isPlain, MAX_DEPTH, UnsendableError } from "../wire/encode.js";
import type { Float, Json } from "../wire/values.js";

const GLOBAL_ID = Symbol.for("ts-sidekiq.global-id");
const KEYWORDS = Symbol.for("ts-sidekiq.keywords");

/** A record, which Rails finds before the job runs. */
export class GlobalId {
  readonly [GLOBAL_ID]: string;

  constructor(
    uri: string,
    readonly app: string,
    readonly model: string,
    /** For a composite key, its parts with a slash between them. */
    readonly id: string,
  ) {
    this[GLOBAL_ID] = uri;
  }

  toString(): string {
    return this[GLOBAL_ID];
  }
}

/** Takes the text of a GlobalID, or its parts. */
export function globalId(uri: string): GlobalId;
export function globalId(app: string, model: string, id: string | number | bigint): GlobalId;
export function globalId(...parts: (string | number | bigint)[]): GlobalId {
  const [first, name, key] = parts;
  const isWhole = typeof key === "string" || typeof key === "bigint" || Number.isSafeInteger(key);
  const uri =
    parts.length === 1 ? String(first) : `gid://${first}/${name}/${isWhole ? encodeURIComponent(String(key)) : ""}`;
  const [, app, model, id] =
    /^gid:\/\/([\w.-]+)\/([A-Z][\w:]*)\/((?:[\w!$&'()*+,./:;=@~-]|%[\da-fA-F]{2})+)(?:\?\S*)?$/.exec(uri) ?? [];
  if (id === undefined) {
    throw new TypeError(
      `globalId() takes "gid://app/Model/id", or an app, a model and an id, but got ${parts.map((part) => inspect(part)).join(", ")}`,
    );
  }
  return new GlobalId(uri, app!, model!, decodeURIComponent(id.replaceAll("+", " ")));
}

/** A hash whose keys are symbols. As the last argument, it is Ruby's keyword arguments. */
export class Keywords<T extends object = Record<string, unknown>> {
  readonly [KEYWORDS]: T;

  constructor(fields: T) {
    this[KEYWORDS] = fields;
  }
}

export function keywords<const T extends object>(fields: T): Keywords<T> {
  if (typeof fields !== "object" || fields === null || Array.isArray(fields) || !isPlain(fields))
    throw new TypeError(`keywords() takes a plain object, but got ${inspect(fields, { depth: 0 })}`);
  return new Keywords(fields);
}

/** What may be sent to Active Job for a parameter of type T. */
export type Serializable<T> = unknown extends T
  ? T
  : T extends GlobalId | Date | symbol | Float
    ? T
    : T extends Keywords<infer Fields>
      ? Keywords<{ readonly [K in keyof Fields]: Serializable<Fields[K]> }>
      : T extends
            | ((...args: never[]) => unknown)
            | ReadonlyMap<unknown, unknown>
            | ReadonlySet<unknown>
            | ArrayBufferView
        ? Json<T, "ruby">
        : T extends object
          ? { readonly [K in keyof T]: Serializable<T[K]> }
          : Json<T, "ruby">;

/** Whatever Active Job cannot carry is left as it is, cycles included, for the encoder to refuse with its path. */
export function serializeArguments(args: readonly unknown[], jobName: string): unknown[] {
  const copies = new Map<object, object>();
  const refuse = (problem: string): never => {
    throw new UnsendableError(`Cannot enqueue ${jobName}: ${problem}`);
  };

  function serialize(value: unknown, depth: number): unknown {
    if (typeof value === "symbol")
      return serialized("Symbol", value.description || refuse('a symbol needs a name, as in Symbol.for("gold")'));
    if (typeof value !== "object" || value === null || depth > MAX_DEPTH) return value;
    if (GLOBAL_ID in value) return { [MARKS.globalId]: value[GLOBAL_ID] };
    if (types.isDate(value))
      return serialized("Time", Number.isNaN(value.getTime()) ? refuse("a Date is invalid") : value.toISOString());
    return copies.get(value) ?? copy(value, depth);
  }

  function copy(value: object, depth: number): object {
    if (Array.isArray(value)) {
      const items: unknown[] = [];
      copies.set(value, items);
      for (const item of value) items.push(serialize(item, depth + 1));
      return items;
    }
    const fields = (value as Partial<Keywords>)[KEYWORDS];
    if (!fields && !isPlain(value)) return value;

    const hash = Object.create(null) as Record<string, unknown>;
    copies.set(value, hash);
    for (const [key, member] of Object.entries(fields ?? value)) {
      if (isMark(key)) refuse(`Active Job reserves the key "${key}". Use globalId(), keywords(), a symbol or a Date.`);
      if (member !== undefined) hash[key] = serialize(member, depth + 1);
    }
    hash[fields ? MARKS.keywords : MARKS.symbolKeys] = fields ? Object.keys(hash) : [];
    return hash;
  }

  return serialize(args, 0) as unknown[];
}

function serialized(type: "Symbol" | "Time", value: string): object {
  return { [MARKS.serializer]: `${SERIALIZERS}${type}Serializer`, value };
}
