import * as v from "valibot";
import { isThenable } from "../base/awaitable.js";
import { functionSchema, optionsSchema, validate } from "../base/validate.js";
import { delegateToHandle, Handle } from "../define/handle.js";
import { DEFINITION, type Defined } from "../job/definition.js";
import type { JobOptions } from "../job/options.js";
import type { Jid } from "../wire/values.js";
import { defineMethodCalls } from "./method-calls.js";

export interface Codec {
  serialize?: (...args: unknown[]) => unknown;
  deserialize?: (...wire: unknown[]) => unknown;
}

export interface LaterDeclaration {
  readonly method: string;
  readonly wire: string;
  readonly options: JobOptions;
}

export type AsyncModule = Defined & Record<string, (...args: unknown[]) => Promise<Jid | null>>;

const codecSchema = optionsSchema({
  serialize: v.optional(functionSchema()),
  deserialize: v.optional(functionSchema()),
});

/** `Class.Async`: a callable handle for each declared method, all under the perform-later gem's proxy class. */
export function buildAsyncModule(
  name: string,
  Class: new () => object,
  declarations: readonly LaterDeclaration[],
  codec: Codec,
): AsyncModule {
  validate(codecSchema, codec, `${name}.async`);
  const { serialize, deserialize = () => new Class() } = codec;

  const { definition, variants } = defineMethodCalls(
    `${name}::Async::Proxy`,
    declarations.map(({ method, wire, options }) => {
      const invoke = (receiver: unknown): unknown => {
        const target = (receiver as Record<string, unknown> | null | undefined)?.[method];
        if (typeof target !== "function")
          throw new TypeError(
            `${name}'s deserialize gave ${receiver == null ? String(receiver) : "an object"}, which has no method ${method}`,
          );
        return target.call(receiver);
      };
      const call = (args: unknown[]): unknown => {
        const receiver = deserialize(...args);
        return isThenable(receiver) ? receiver.then(invoke) : invoke(receiver);
      };
      return { wire, options, call };
    }),
  );

  const methods = declarations.map(({ method, wire, options }) => {
    const handle = new Handle(variants.get(wire)!, options, {
      toWire: (args) => [wire, ...(serialize ? splat(serialize(...args)) : args)],
      adapt: (template) => ({ ...template, logFields: { class: name, method: wire } }),
    });
    return [
      method,
      delegateToHandle(
        (...args: unknown[]) => handle.push(args),
        () => handle,
      ),
    ];
  });
  return { ...Object.fromEntries(methods), [DEFINITION]: definition } as AsyncModule;
}

/** As Ruby's `*value`: a list is spread, nothing is no arguments, and anything else is one. */
function splat(value: unknown): readonly unknown[] {
  if (Array.isArray(value)) return value;
  return value === undefined || value === null ? [] : [value];
}
