import type { Logger } from "pino";
import * as v from "valibot";
import { nameSchema } from "../client/fields.js";
import { checkJobOptions, checkName } from "../define/check-options.js";
import { DEFINITION, type Defined, type Definition } from "../job/definition.js";
import { logger } from "../logging/logger.js";
import { buildAsyncModule, type AsyncModule, type Codec, type LaterDeclaration } from "./async-module.js";
import { snakeCase } from "./method-calls.js";
import type { Constructor, KnownOptions, LaterMethods, LaterOptions, LaterStatics } from "./types.js";

const laterEntries = {
  as: v.optional(
    v.union(
      [nameSchema, v.pipe(v.array(nameSchema), v.nonEmpty("must have a name in it"))],
      "must be a name or an array of names",
    ),
  ),
  wire: v.optional(nameSchema),
};

type Subclass = (new () => object) & Defined & { Async: AsyncModule };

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
  if (typeof methods !== "object" || methods === null || Array.isArray(methods) || Object.keys(methods).length === 0) {
    throw new TypeError(`${where}: the second argument declares the methods, as in { doWork: true }`);
  }
  const declarations = Object.entries(methods as LaterMethods).map(([method, given]) => declare(method, given, where));
  const Later = laterClass(name, declarations, Base ?? Object);

  for (const { method, aliases } of declarations) {
    for (const alias of aliases) {
      if (Object.hasOwn(Later, alias))
        throw new TypeError(`${where}: the name "${alias}" is taken. Give ${method} another with "as".`);
      const value = function (this: Subclass | undefined, ...args: unknown[]): unknown {
        if (typeof this !== "function") {
          throw new TypeError(`${where}: call its methods on the class, as in (id) => ${name}.${alias}(id)`);
        }
        const { flaw } = this[DEFINITION];
        if (flaw) return Promise.reject(new TypeError(flaw));
        const enqueue = this.Async[method];
        if (enqueue) return enqueue(...args);
        return Promise.reject(
          new TypeError(`${this.name} does not declare ${method}. Declare it there too, or call ${name}.${alias}.`),
        );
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
  const defaults = new WeakMap<object, AsyncModule>();

  abstract class Later extends Base {
    static get logger(): Logger {
      return logger;
    }

    get logger(): Logger {
      return logger;
    }

    /** A class, or its base, may keep a logger of its own. */
    set logger(value: Logger) {
      Object.defineProperty(this, "logger", { value, writable: true, configurable: true });
    }

    static async(this: Subclass, codec: Codec = {}): AsyncModule {
      return buildAsyncModule(name, this, declarations, codec);
    }

    /** A class that sets no `Async` gets the defaults. */
    static get Async(): AsyncModule {
      if (!defaults.has(this)) defaults.set(this, Later.async.call(this as unknown as Subclass));
      return defaults.get(this)!;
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
