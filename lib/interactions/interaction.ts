import type { Awaitable } from "../base/awaitable.js";
import { toError } from "../base/thrown.js";
import { currentScope } from "../logging/scope.js";
import { errorOf } from "./clip.js";
import { OpenInteraction } from "./open.js";
import type { Details, Interaction } from "./types.js";

/** Who did it, and whatever else is worth keeping with the record. */
export type InteractionDetails = Details & { readonly user?: string | number | null | undefined };

/** Runs `action` and records who did it, when, for how long and with what outcome. Its jobs are listed under it. */
export function interaction<T>(name: string, details: InteractionDetails, action: () => Awaitable<T>): Promise<T>;
export function interaction<T>(name: string, action: () => Awaitable<T>): Promise<T>;
export async function interaction(name: string, ...rest: unknown[]): Promise<unknown> {
  const [given, action] = rest.length < 2 ? [{}, rest[0]] : rest;
  if (typeof name !== "string" || name === "" || typeof given !== "object" || !given || typeof action !== "function")
    throw new TypeError('interaction takes a name, its details and a function: interaction("name", { user }, () => …)');
  const { user, ...details } = given as InteractionDetails;
  if (!isUser(user)) throw new TypeError(`interaction("${name}"): "user" must be a string or a number, such as an id`);

  const open = new OpenInteraction({ name, user, details });
  try {
    const value: unknown = await open.run(action as () => unknown);
    open.end();
    return value;
  } catch (thrown) {
    open.end(errorOf(toError(thrown)));
    throw thrown;
  }
}

export function isUser(value: unknown): boolean {
  return value === undefined || value === null || ["string", "number", "bigint"].includes(typeof value);
}

/** The interaction that this code runs beneath, if any: in the same process, or in one of its jobs. */
export function currentInteraction(): Interaction | undefined {
  const { interaction: open } = currentScope();
  open?.refresh?.();
  return open?.current;
}
