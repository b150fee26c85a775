import { inspect } from "node:util";

export type Jid = string;
export type JsonValue = string | number | boolean | null | readonly JsonValue[] | { readonly [key: string]: JsonValue };

/** An integer that may pass 2^53. It arrives as a `number` up to there, and as a `bigint` beyond. */
export type Int64 = number | bigint;

const FLOAT = Symbol.for("ts-sidekiq.float");

export interface Float {
  readonly [FLOAT]: number;
}

/** Middleware and tests that meet one can still read it as a number. */
class MarkedFloat implements Float {
  readonly [FLOAT]: number;

  constructor(value: number) {
    this[FLOAT] = value;
  }

  valueOf(): number {
    return this[FLOAT];
  }

  toJSON(): number {
    return this[FLOAT];
  }
}

/** Marks a number that Ruby must receive as a Float: `float(1)` is written `1.0`. */
export function float(value: number): Float {
  if (!Number.isFinite(value)) throw new TypeError(`float() takes a finite number, but got ${inspect(value)}`);
  return new MarkedFloat(value);
}

/** The JSON token of a `float()`, or undefined for any other object. */
export function floatToken(value: object): string | undefined {
  const number = (value as Partial<Float>)[FLOAT];
  if (number === undefined) return undefined;
  const token = Object.is(number, -0) ? "-0" : String(number);
  return /[.e]/.test(token) ? token : `${token}.0`;
}

/** No value has this type, and its name is what the compiler error shows. */
export interface NotJson<T> {
  readonly "must be plain JSON, pass an id instead": T;
}

export interface NotAlwaysBigint {
  readonly "a small integer arrives as a number, so declare this as number | bigint": never;
}

type AnyFunction = (...args: never[]) => unknown;
type Damaged =
  | AnyFunction
  | symbol
  | Date
  | RegExp
  | ArrayBufferView
  | ReadonlyMap<unknown, unknown>
  | ReadonlySet<unknown>;

/** Who receives the value. Ruby has one integer type, so only Node can be surprised by a `bigint` that shrank. */
export type Receiver = "node" | "ruby";

/**
 * What may be sent for a parameter of type T: T, with every part that JSON would damage replaced by NotJson.
 * A part that is `unknown` or `any` is left to the check at enqueue.
 */
export type Json<T, To extends Receiver = "node", Whole = T> = unknown extends T
  ? T
  : T extends bigint
    ? To extends "ruby"
      ? T
      : number extends Whole
        ? T
        : NotAlwaysBigint
    : T extends number
      ? number extends T
        ? T | Float
        : T
      : T extends string | boolean | null | undefined | void | Float
        ? T
        : T extends Damaged
          ? NotJson<T>
          : T extends readonly (infer Item)[]
            ? Item[] extends T
              ? readonly Json<Item, To>[]
              : { readonly [K in keyof T]: Json<T[K], To> }
            : { [K in keyof T]: Json<T[K], To> };

export type JsonArgs<A extends readonly unknown[], To extends Receiver = "node"> = {
  -readonly [K in keyof A]: Json<A[K], To>;
};
