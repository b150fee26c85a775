/** Jobs that call a method by name. The payload's first argument names it, and only declared names are obeyed. */

import { didYouMean } from "../base/suggest.js";
import type { Definition } from "../job/definition.js";
import type { JobOptions } from "../job/options.js";

export interface DeclaredMethod {
  /** Its name in the payload. */
  readonly wire: string;
  readonly options: JobOptions;
  /** Gets the payload's args after the name. */
  call(args: unknown[]): unknown;
}

export class UndeclaredMethodError extends Error {
  override name = "UndeclaredMethodError";
}

/** One wire class for all of the methods, and for each method a variant of it with that method's options. */
export function defineMethodCalls(
  name: string,
  methods: readonly DeclaredMethod[],
): { definition: Definition; variants: Map<unknown, Definition> } {
  const variants = new Map<unknown, Definition>();
  const definition: Definition = {
    name,
    options: {},
    variants,
    variantFor: ({ args }) => variants.get(args[0]) ?? definition,
    perform([wire]) {
      const known = methods.map((method) => method.wire);
      const asked = typeof wire === "string" ? wire.slice(0, 100) : typeof wire;
      throw new UndeclaredMethodError(
        `${name} does not declare the method ${JSON.stringify(asked)}.${didYouMean(asked, known) || ` It declares ${known.join(", ")}.`}`,
      );
    },
  };
  for (const method of methods) {
    if (variants.has(method.wire))
      throw new TypeError(`${name}: two methods have the wire name "${method.wire}". Give one a "wire" of its own.`);
    variants.set(method.wire, {
      name,
      options: method.options,
      perform: (args) => method.call(args.slice(1)),
      whole: definition,
    });
  }
  return { definition, variants };
}

/** `doWork` is `do_work` in Ruby, and `parseHTMLPage` is `parse_html_page`. */
export function snakeCase(name: string): string {
  return name.replaceAll(/(?<=[a-z\d])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])/g, "_").toLowerCase();
}
