/** The two halves of a call: recording it as a payload's args, and replaying those. */

import { isThenable, type Awaitable } from "../base/awaitable.js";
import { checkJobOptions, checkPushOptions } from "../define/check-options.js";
import { Handle } from "../define/handle.js";
import { DEFINITION, type Definition } from "../job/definition.js";
import type { JobOptions } from "../job/options.js";
import { defineMethodCalls } from "../later/method-calls.js";
import { awaitedOf } from "../results/mark.js";
import { withBookmarks, withEntities } from "./bookmarks.js";
import type { Catalog, Kind } from "./catalog.js";
import { EntityNotFoundError } from "./entity.js";

/** About a minute's grace, for a transaction that has yet to commit or a replica that lags. */
const RETRIES_FOR_MISSING = 2;

export interface Calls {
  /** Runs any of the calls. */
  readonly definition: Definition;
  /** For each kind and method, a handle whose arguments are the target and then the method's own. */
  readonly handles: ReadonlyMap<Kind, ReadonlyMap<string, Handle>>;
}

/** `carrier` is the handle of a transport, for calls that no worker replays. */
export function defineCalls(name: string, catalog: Catalog, defaults: JobOptions, carrier?: Handle): Calls {
  const methods = catalog.kinds.flatMap((kind) =>
    Array.from(catalog.methodsOf(kind), ([method, own]) => {
      const wire = `${kind.type}#${method}`;
      const given = checkJobOptions({ ...defaults, ...own }, `${name}, method ${wire}`);
      const options = { ...given, retryIn: sparingRetries(given.retryIn) };
      return { kind, method, wire, given, options, call: (args: unknown[]) => replay(catalog, kind, method, args) };
    }),
  );
  const { definition, variants } = defineMethodCalls(name, methods);

  const handles = new Map(catalog.kinds.map((kind) => [kind, new Map<string, Handle>()]));
  for (const { kind, method, wire, given } of methods) {
    const inner = carrier
      ? new Handle(
          carrier[DEFINITION],
          checkPushOptions(carrier.options, given, `${name}, method ${wire}`),
          carrier.style,
        )
      : new Handle(variants.get(wire)!);
    handles.get(kind)!.set(method, recording(inner, catalog, kind, method));
  }
  return { definition, handles };
}

function recording(
  { [DEFINITION]: definition, options, style }: Handle,
  catalog: Catalog,
  kind: Kind,
  method: string,
): Handle {
  const wire = `${kind.type}#${method}`;
  return new Handle(definition, options, {
    toWire(given) {
      const call = [wire, catalog.idOf(kind, given[0] as object), ...withBookmarks(catalog, given.slice(1), wire)];
      return style.toWire?.(call) ?? call;
    },
    adapt(plain, chosen) {
      const template = style.adapt?.(plain, chosen) ?? plain;
      const fields = { ...template.fields, display_class: wire };
      return { ...template, fields, logFields: { class: kind.type, method } };
    },
  });
}

function replay(catalog: Catalog, { type }: Kind, method: string, [id, ...args]: unknown[]): unknown {
  return andThen(catalog.load(type, id), (instance) => {
    const action = (instance as Record<string, unknown>)[method];
    if (typeof action !== "function") throw new TypeError(`${type}'s find gave an object with no method ${method}`);
    return andThen(withEntities(catalog, args, { type, id, instance }), (loaded) =>
      Reflect.apply(action, instance, loaded),
    );
  });
}

function andThen<T>(value: Awaitable<T>, next: (value: T) => unknown): unknown {
  return isThenable(value) ? value.then(next) : next(value);
}

/** What is still missing after a minute is not coming back, and someone who waits for the result hears at once. */
export function isGoneForGood(error: Error, retries: number, isAwaited: boolean): boolean {
  return error instanceof EntityNotFoundError && (retries >= RETRIES_FOR_MISSING || isAwaited);
}

function sparingRetries(own: JobOptions["retryIn"]): JobOptions["retryIn"] {
  return async (count, error, job) =>
    (await own?.(count, error, job)) ?? (isGoneForGood(error, count, awaitedOf(job) === true) ? "kill" : undefined);
}
