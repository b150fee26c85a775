import type { Source } from "../../api/index.js";
import type { Awaitable } from "../../base/awaitable.js";
import type { Input } from "../visit.js";

export interface Question {
  readonly title: string;
  /** What will follow from a yes. */
  readonly detail: string;
  /** The button that says yes. */
  readonly verb: string;
}

/** Something that a button does. */
export interface Change {
  /** What must be confirmed first, if anything. */
  ask?(form: Input, source: Source): Awaitable<Question | undefined>;
  /** Says how many things it changed. */
  run(form: Input, source: Source): Promise<number | boolean>;
  /** What the next page says, if it changed any. */
  did(count: number): string;
}

/** One at a time, so that a long selection does not hold up Redis. */
export async function countChanged<T>(items: readonly T[], change: (item: T) => Promise<unknown>): Promise<number> {
  let count = 0;
  for (const item of items) if (await change(item)) count++;
  return count;
}
