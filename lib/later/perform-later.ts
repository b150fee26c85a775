import type { Logger } from "pino";
import * as v from "valibot";
import { nameSchema } from "../client/fields.js";
import { checkJobOptions, checkName } from "../define/check-options.js";
import { DEFINITION, type Definition } from "../job/definition.js";
import { logger } from "../logging/logger.js";
import { buildAsyncModule, type AsyncModule, type Codec, type LaterDeclaration } from "./async-module.js";
import { snakeCase } from "./method-calls.js";
import type { Constructor, KnownOptions, LaterMethods, LaterOptions, LaterStatics } from "./types.js";

const laterEntries = {
  as: v.optional(v.union([nameSchema, v.array(nameSchema)], "must be a name or an array of names")),
  wire: v.optional(nameSchema),
};

type Subclass = (new () => object) & { Async: AsyncModule };

/**
 * The base of a class whose declared methods can be called later, on a worker. It matches Ruby's perform-later gem,
 * so a call enqueued in either language runs in the other.
 */
export function PerformLater<const M extends LaterMethods, B extends Constructor = new () => object>(
  name: string,
  methods: M & KnownOptions<M>,
  Base?: B,
): B & Constructor<{ readonly logger: Logger }> & LaterStatics<M> {
  const where = `PerformLater("${checkName(name, "PerformLater")}")`;
  const declarations = Object.entries(methods as LaterMethods).map(([method, given]) => declare(method, given, where));
  const Later = laterClass(name, declarations, Base ?? Object);

  for (const { method, aliases } of declarations) {
    for (const alias of aliases) {
      if (Object.hasOwn(Later, alias))
        throw new TypeError(`${where}: the name "${alias}" is taken. Give ${method} another with "as".`);
      const value = function (this: Subclass, ...args: unknown[]): unknown {
        return this.Async[method]!(...args);
      };
      Object.defineProperty(Later, alias, { value, writable: true, configurable: true });
    }
  }
  return Later as never;
}

function declare(method: string, given: true | LaterOptions, where: string): LaterDeclaration & { aliases: string[] } {
  const checked = checkJobOptions<LaterOptions>(
    given === true ? {} : given,
    `${where}, method ${method}`,
    laterEntries,
  );
  const { as = [`${method}Later`, `${method}Async`], wire = snakeCase(method), ...options } = checked;
  return { method, wire, options, aliases: [as].flat() };
}

function laterClass(name: string, declarations: readonly LaterDeclaration[], Base: Constructor): Constructor {
  abstract class Later extends Base {
    static get logger(): Logger {
      return logger;
    }

    get logger(): Logger {
      return logger;
    }

    static async(this: Subclass, codec: Codec = {}): AsyncModule {
      return buildAsyncModule(name, this, declarations, codec);
    }

    /** A class that sets no `Async` gets the defaults. */
    static get Async(): AsyncModule {
      return (this.Async = Later.async.call(this as unknown as Subclass));
    }

    static set Async(value: AsyncModule) {
      Object.defineProperty(this, "Async", { value, writable: true, configurable: true });
    }

    static get [DEFINITION](): Definition {
      const parent = Object.getPrototypeOf(this) as Subclass;
      const isHeir = Later.isPrototypeOf(parent) && declarations.every(({ method }) => method in parent.prototype);
      const definition = this.Async[DEFINITION];
      if (!isHeir) return definition;
      return {
        ...definition,
        flaw: `${this.name} inherits the name "${name}" from another class. Extend PerformLater() with a name of its own, and pass the other class as its base.`,
      };
    }
  }
  return Later;
}
