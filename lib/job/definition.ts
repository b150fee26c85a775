import type { Payload } from "../wire/payload.js";
import type { JobOptions } from "./options.js";
import type { Run } from "./run.js";

/** What every way of defining a job comes down to. */
export interface Definition {
  /** The class in the payload. */
  readonly name: string;
  readonly options: JobOptions;
  /** Absent for a job that runs elsewhere. */
  readonly perform?: (args: unknown[], run: Run) => unknown;
  /** For a class that stands for several things, such as the methods behind one proxy: the one that a payload asks for. */
  readonly variantFor?: (job: Payload) => Definition;
  /** And all of them, by the first argument that asks for each. */
  readonly variants?: ReadonlyMap<unknown, Definition>;
  /** For such a variant: the class that it is a part of. */
  readonly whole?: Definition;
  /** Why a worker must refuse to boot with it. */
  readonly flaw?: string;
}

/** Anything with a definition under this key is a job, and a worker runs it if a module exports it. */
export const DEFINITION: unique symbol = Symbol.for("ts-sidekiq.definition");

export interface Defined {
  readonly [DEFINITION]: Definition;
}

export function definitionOf(value: unknown): Definition | undefined {
  return (value as Partial<Defined> | null | undefined)?.[DEFINITION];
}

/** Something other than a job that a worker takes from a module's exports, such as a schedule. */
export interface Extra {
  /** Tells a feature its own. */
  readonly kind: string;
  /** A job that comes with it, as if it were exported too. */
  readonly job?: Definition;
}

export const EXTRA: unique symbol = Symbol.for("ts-sidekiq.extra");

export function extraOf(value: unknown): Extra | undefined {
  return (value as { [EXTRA]?: Extra } | null | undefined)?.[EXTRA];
}
