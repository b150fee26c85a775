import * as v from "valibot";
import type { Awaitable } from "../base/awaitable.js";
import { functionSchema, optionsSchema, validate } from "../base/validate.js";
import type { JobOptions } from "../job/options.js";

export type EntityId = string | number;

/** `=> void`, so that a method which itself uses the service is not asked for its return type. */
export type MethodName<T> = { [K in keyof T]: T[K] extends (...args: never[]) => void ? K : never }[keyof T] & string;

/** A class whose instances travel as bookmarks. M is the methods that can be called in the background. */
export interface Entity<T = unknown, M extends string = string> {
  readonly class: { prototype: T };
  readonly methods: ReadonlyMap<M, JobOptions>;
  id(entity: T): EntityId;
  find(id: EntityId): unknown;
}

export interface EntityOptions<T, Id, M extends string> {
  /** The methods that can be called in the background: their names, or each name with its job options. */
  methods?: readonly M[] | { readonly [K in M]: true | JobOptions };
  id: (entity: T) => Id;
  /** Gives null or undefined for one that does not exist. */
  find: (id: NonNullable<Id>) => NoInfer<Awaitable<T | null | undefined>>;
}

/** A bookmark names something that its `find` does not give. */
export class EntityNotFoundError extends Error {
  override name = "EntityNotFoundError";

  constructor(
    readonly type: string,
    readonly id: EntityId,
  ) {
    const shown = typeof id === "string" ? JSON.stringify(id.slice(0, 100)) : id;
    super(
      `${type} ${shown} does not exist. It was deleted after the call was made, or its transaction has not committed.`,
    );
  }
}

const entitySchema = optionsSchema({
  methods: v.optional(
    v.union(
      [v.array(v.string()), v.record(v.string(), v.union([v.literal(true), v.looseObject({})]))],
      "must be an array of names, or an object that gives each name true or its job options",
    ),
    [],
  ),
  id: functionSchema<Entity["id"]>(),
  find: functionSchema<Entity["find"]>(),
});

/** Says how to bookmark the instances of a class and find them again, and which of its methods can be called. */
export function entity<T extends object, Id extends EntityId | null | undefined, const M extends MethodName<T> = never>(
  Class: { prototype: T },
  options: EntityOptions<T, Id, M>,
): Entity<T, NoInfer<M>> {
  if (!Class?.prototype) {
    throw new TypeError(`entity: the first argument is a class, but got ${typeof Class}`);
  }
  const { methods, id, find } = validate(entitySchema, options, `entity(${(Class as { name?: string }).name})`);
  const pairs = Array.isArray(methods) ? methods.map((name) => [name, true] as const) : Object.entries(methods);
  const declared = new Map(pairs.map(([name, given]) => [name as M, given === true ? {} : given]));
  return { class: Class, methods: declared, id, find };
}
