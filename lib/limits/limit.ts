import type { Definition } from "../job/definition.js";
import type { Terms } from "../redis/limits/lanes.js";
import { digestOf } from "../wire/canonical.js";
import { gapOf, type Rate } from "./rate.js";

type KeyPart = string | number | bigint | boolean | null | undefined;

/** Jobs with equal keys share an allowance. `7` and `"7"` are equal, and so are `null` and `undefined`. */
export type LimitKey = KeyPart | readonly KeyPart[];

// oxlint-disable-next-line typescript/no-explicit-any
export interface Limit<Args extends readonly unknown[] = any[]> {
  /** How often a job may start. Starts are evenly spaced. */
  rate?: Rate;
  /** How many may run at once. */
  concurrency?: number;
  /** From a job's arguments. Each key has the whole rate and concurrency to itself. */
  key?: (...args: Args) => LimitKey;
  /** Jobs that give the same name share one limit. By default each class, or each method, has its own. */
  name?: string;
}

declare module "../job/options.js" {
  interface JobOptions {
    /** Holds across all workers. A job that must wait takes no slot and uses no retry. */
    limit?: Limit;
  }
}

/** A key may be any argument, and it is repeated in several names in Redis. */
const LONGEST_KEY = 200;

const known = new WeakMap<Definition, Terms>();

export function termsOf(definition: Definition): Terms {
  let terms = known.get(definition);
  if (!terms) {
    const { rate, concurrency = 0, name = labelOf(definition) } = definition.options.limit ?? {};
    known.set(definition, (terms = { name, gap: gapOf(rate) ?? 0, most: concurrency }));
  }
  return terms;
}

/** The class, and the method if it is one of several. */
export function labelOf(definition: Definition): string {
  const variant = [...(definition.whole?.variants ?? [])].find(([, other]) => other === definition);
  return variant ? `${definition.name}#${String(variant[0])}` : definition.name;
}

/** Names the lane of a payload with these args. */
export function laneOf(definition: Definition, args: readonly unknown[]): string {
  const { name } = termsOf(definition);
  const key: unknown = definition.options.limit?.key?.(...(definition.whole ? args.slice(1) : args));
  if (key === undefined || key === null) return JSON.stringify([name]);

  const text = Array.isArray(key) ? JSON.stringify(key.map((part) => textOf(part, name))) : textOf(key, name)!;
  return JSON.stringify([name, text.length > LONGEST_KEY ? digestOf(text) : text]);
}

function textOf(part: unknown, limit: string): string | null {
  if (part === undefined || part === null) return null;
  if (typeof part === "string") return part;
  if (typeof part === "number" || typeof part === "bigint" || typeof part === "boolean") return String(part);
  if (part instanceof Promise) part.catch(() => {});
  throw new TypeError(
    `The key of the limit on ${limit} must be a string, a number or a list of them, but it gave ` +
      (part instanceof Promise ? "a promise. It cannot be async." : `something of type ${typeof part}.`),
  );
}
