/**
 * An entity among the arguments travels as `{"$bookmark": ["Invoice", 7]}`. A user's own object with that key is
 * wrapped as `{"$bookmark": {…}}`, so that data from outside can never pass for an entity.
 */

import type { Awaitable } from "../base/awaitable.js";
import { encodeJson, isPlain, MAX_DEPTH, UnsendableError } from "../wire/encode.js";
import type { Catalog } from "./catalog.js";

const BOOKMARK = "$bookmark";

/** Enough for a loader that batches, and not so many that a long list drains a connection pool. */
const LOADS_AT_ONCE = 25;

type Holder = Record<string, unknown>;

/** The arguments with a bookmark for each entity. What JSON cannot hold is refused by its place in the call. */
export function withBookmarks(catalog: Catalog, args: readonly unknown[], callName: string): readonly unknown[] {
  if (!args.some(isObject)) return args;
  /** A part that appears many times is copied once. While it is being copied, it stands here as undefined. */
  const copies = new Map<object, unknown>();
  let depth = 0;
  let isSuspect = false;

  function visit(value: unknown): unknown {
    if (!isObject(value)) return value;
    const kind = catalog.kindOf(value);
    if (kind) return { [BOOKMARK]: [kind.type, catalog.idOf(kind, value)] };
    if (!isCollection(value) || depth > MAX_DEPTH) {
      isSuspect = true;
      return value;
    }
    if (copies.has(value)) return copies.get(value) ?? refuseCycle(callName);
    copies.set(value, undefined);
    depth++;
    const members = mapMembers(value, visit);
    depth--;
    return copies.set(value, Object.hasOwn(value, BOOKMARK) ? { [BOOKMARK]: members } : members).get(value);
  }

  const marked = args.map(visit);
  while (marked.length > 0 && marked.at(-1) === undefined) marked.pop();
  if (isSuspect) encodeJson({ args: marked }, () => `Cannot enqueue ${callName}`);
  return marked;
}

function refuseCycle(callName: string): never {
  throw new UnsendableError(`Cannot enqueue ${callName}: an argument contains itself. Pass entities or ids instead.`);
}

/** The arguments with each bookmark loaded: once, however often it appears. `target` is loaded already. */
export function withEntities(
  catalog: Catalog,
  args: readonly unknown[],
  target: { type: string; id: unknown; instance: object },
): Awaitable<readonly unknown[]> {
  if (!args.some(isObject)) return args;
  const nameOf = ([type, id]: unknown[]): string => `${String(type)}\n${typeof id}\n${String(id)}`;
  const loaded = new Map([[nameOf([target.type, target.id]), target.instance]]);
  const wanted = new Map<string, unknown[]>();
  const known = replaceBookmarks(
    args,
    (bookmark) => loaded.get(nameOf(bookmark)) ?? wanted.set(nameOf(bookmark), bookmark),
  );
  if (wanted.size === 0) return known as unknown[];

  const line = wanted.entries();
  const loadInTurn = async (): Promise<void> => {
    try {
      for (const [name, [type, id]] of line) loaded.set(name, await catalog.load(type, id));
    } finally {
      // After a failure the other loaders stop too.
      wanted.clear();
    }
  };
  return Promise.all(Array.from({ length: Math.min(wanted.size, LOADS_AT_ONCE) }, loadInTurn)).then(
    () => replaceBookmarks(args, (bookmark) => loaded.get(nameOf(bookmark))) as unknown[],
  );
}

function replaceBookmarks(root: unknown, replace: (bookmark: unknown[]) => unknown): unknown {
  function visit(value: unknown): unknown {
    if (!isObject(value)) return value;
    const inner = Object.hasOwn(value, BOOKMARK) ? (value as Holder)[BOOKMARK] : value;
    if (inner !== value && Array.isArray(inner)) return replace(inner);
    return mapMembers(isObject(inner) ? inner : value, visit);
  }
  return visit(root);
}

function mapMembers(collection: object, change: (member: unknown) => unknown): object {
  if (Array.isArray(collection)) return collection.map(change);
  return Object.fromEntries(Object.entries(collection).map(([name, member]) => [name, change(member)]));
}

function isObject(value: unknown): value is object {
  return typeof value === "object" && value !== null;
}

function isCollection(value: object): boolean {
  return Array.isArray(value) || isPlain(value);
}
