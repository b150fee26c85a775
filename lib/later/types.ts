import type { Logger } from "pino";
import type { Fn, JobHandle, Returned } from "../define/types.js";
import type { JobOptions } from "../job/options.js";
import type { Jid, Json, JsonArgs } from "../wire/values.js";

export interface LaterOptions extends JobOptions {
  /** Replaces the generated `…Later` and `…Async` names. */
  as?: string | readonly string[];
  /** The method's name in the payload. Defaults to snake_case. */
  wire?: string;
}

export type LaterMethods = Record<string, true | LaterOptions>;

/** Inferred type parameters skip the check for excess properties, and this restores it. */
export type KnownOptions<M> = {
  [K in keyof M]: M[K] extends true ? unknown : Record<Exclude<keyof M[K], keyof LaterOptions>, never>;
};

type Aliases<K extends string, O> = O extends { as: infer As }
  ? As extends readonly string[]
    ? As[number]
    : As & string
  : `${K}Later` | `${K}Async`;

/** Calling it enqueues the method, and it is a full handle too. */
export interface LaterMethod<A extends unknown[], R> extends JobHandle<A, R> {
  (...args: A): Promise<Jid | null>;
}

export type AsyncModule<M, A extends unknown[], T> = {
  readonly [K in keyof M & keyof T]: LaterMethod<A, Returned<T[K]>>;
};

/** `=> void` and not `=> unknown`, so that the check never forces a method's return type to be inferred. */
type Receiver<M> = Record<keyof M, () => void>;
type Splat<S> = S extends readonly unknown[] ? { -readonly [K in keyof S]: S[K] } : [S];
type SerializeMismatch = { "serialize must return JSON that deserialize accepts": never };

/** A class that sets no `Async` is built with no arguments, so a call takes none. */
type DefaultArgs<C, M> = C extends new () => Receiver<M>
  ? []
  : [problem: "the class needs each declared method, and a deserialize if its constructor takes arguments"];

export interface AsyncBuilder<M> {
  /** Without `deserialize`, the method is called on an instance made with no arguments. */
  async<T extends Receiver<M>>(this: new () => T): AsyncModule<M, [], T>;
  // This must precede the next overload, or a tuple from `serialize` widens to an array.
  async<T extends Receiver<M>, A extends unknown[], S extends string | number | [] | unknown[]>(
    this: { prototype: T },
    codec: {
      serialize: (...args: A) => S & NoInfer<Json<S>>;
      deserialize: (...wire: NoInfer<Splat<S>>) => NoInfer<T | Promise<T>>;
    },
  ): AsyncModule<M, A, T>;
  async<T extends Receiver<M>, A extends unknown[], S extends object | boolean | null>(
    this: { prototype: T },
    codec: {
      serialize: (...args: A) => S & NoInfer<Json<S>>;
      deserialize: (wire: NoInfer<S>) => NoInfer<T | Promise<T>>;
    },
  ): AsyncModule<M, A, T>;
  async<T extends Receiver<M>, A extends unknown[], S>(
    this: new () => T,
    codec: { serialize: (...args: A) => S & NoInfer<Json<S>>; deserialize?: never },
  ): AsyncModule<M, A, T>;
  async<T extends Receiver<M>, W extends unknown[]>(
    this: { prototype: T },
    codec: { serialize?: SerializeMismatch; deserialize: (...wire: W) => NoInfer<T | Promise<T>> },
  ): AsyncModule<M, JsonArgs<W>, T>;
}

export type LaterStatics<M> = AsyncBuilder<M> & { readonly logger: Logger } & {
  readonly [K in keyof M & string as Aliases<K, M[K]>]: <C>(
    this: C,
    ...args: C extends { Async: Record<K, Fn> } ? Parameters<C["Async"][K]> : DefaultArgs<C, M>
  ) => Promise<Jid | null>;
};

// A mixin's constructor must be spelled with `any[]`.
// oxlint-disable-next-line typescript/no-explicit-any
export type Constructor<T = object> = abstract new (...args: any[]) => T;
