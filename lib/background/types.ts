import type { Duration } from "../base/duration.js";
import type { Returned } from "../define/types.js";
import type { JobOptions, PushOptions } from "../job/options.js";
import type { Dispatch, JobRun } from "../results/job-run.js";
import type { Jid, Json } from "../wire/values.js";
import type { Entity } from "./entity.js";
import type { CallTransport, Replayable } from "./transport.js";

export interface ServiceOptions extends JobOptions {
  /** The class in its payloads. Defaults to "Background". */
  name?: string;
  /** An HTTP queue that delivers the calls, in place of a worker that replays them. */
  via?: CallTransport;
}

export interface CallOptions extends PushOptions {
  /** Makes the call after this long. */
  in?: Duration;
  /** Makes the call at this time. */
  at?: Date;
}

// Entities of any class satisfy this, and each keeps its own.
// oxlint-disable-next-line typescript/no-explicit-any
export type Entities = Record<string, Entity<any>>;

type Known<E extends Entities> = E[keyof E]["class"]["prototype"];
type Opaque =
  | ((...args: never[]) => unknown)
  | Date
  | RegExp
  | ArrayBufferView
  | ReadonlyMap<unknown, unknown>
  | ReadonlySet<unknown>;

/** What may be sent for a parameter of type T: JSON, with an entity allowed at any depth. */
export type Bookmarked<T, K, Whole = T> = 0 extends 1 & T
  ? T
  : unknown extends T
    ? Json<T> | K
    : T extends K
      ? T
      : T extends Opaque
        ? Json<T>
        : T extends readonly (infer Item)[]
          ? Item[] extends T
            ? readonly Bookmarked<Item, K>[]
            : { readonly [I in keyof T]: Bookmarked<T[I], K> }
          : T extends string | number | bigint | boolean | symbol | null | undefined | void
            ? Json<T, "node", Whole>
            : { [P in keyof T]: Bookmarked<T[P], K> };

type Arguments<A extends unknown[], K> = { [I in keyof A]: Bookmarked<A[I], K> };

/** Stands for an entity. Calling one of its listed methods records the call. */
export type Recorder<T, M, K, Mode> = {
  readonly [P in M & keyof T]: T[P] extends (...args: infer A) => void
    ? (...args: Arguments<A, K>) => Mode extends "dispatch" ? Dispatch<Returned<T[P]>> : Promise<Jid | null>
    : never;
};

/** The methods that T and its base classes list. Comparing more than keys would ask for the methods' return types. */
type Listed<T, E extends Entities> = {
  [N in keyof E]: E[N] extends Entity<infer Base, infer M> ? (keyof Base extends keyof T ? M : never) : never;
}[keyof E];

/** Keeps a subclass that lists methods of its own from matching T's overload, which may come before its own. */
type NotBelow<T, E extends Entities> = {
  readonly [
    P in {
      [N in keyof E]: E[N] extends Entity<infer Sub, infer M>
        ? keyof T extends keyof Sub
          ? Exclude<M, keyof T>
          : never
        : never;
    }[keyof E]
  ]?: never;
};

declare const TYPE: unique symbol;

/** The name tells two overloads apart, before the compiler gets to comparing a subclass's methods with its base's. */
interface Overload<Name, T, R> {
  readonly [TYPE]?: readonly [Name];
  (target: T, options?: CallOptions): R;
}

/** One overload for each entity, since a generic signature would leave `background(this)` unresolved inside a class. */
type Recorders<E extends Entities, Mode> = {
  [N in keyof E]: (
    overload: E[N] extends Entity<infer T, infer M>
      ? [M] extends [never]
        ? unknown
        : Overload<N, T & NotBelow<T, E>, Recorder<T, Listed<T, E>, Known<E>, Mode>>
      : never,
  ) => void;
}[keyof E] extends (overload: infer All) => void
  ? All
  : never;

export type Background<E extends Entities> = Recorders<E, "push"> &
  Replayable & {
    /** The same, and the worker keeps the method's result. */
    readonly dispatch: Recorders<E, "dispatch">;
    /** Picks up a call that was dispatched earlier, by any process. */
    attach<R = unknown>(jid: Jid): JobRun<R>;
  };
