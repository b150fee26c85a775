import { wrappedName } from "../wire/active-job.js";
import { isPlain } from "../wire/encode.js";
import type { Payload } from "../wire/payload.js";
import { definitionOf, extraOf, type Definition, type Extra } from "./definition.js";

/** The jobs that a worker runs, by wire name. */
export class Registry {
  readonly extras = new Set<Extra>();
  readonly #entries = new Map<string, { definition: Definition; source: string }>();

  /**
   * Adds a job, or the jobs among an array's items or a module's exports. Anything else in them is passed over.
   * `source` names where they came from, for errors.
   */
  add(value: unknown, source: string): this {
    if (!this.#take(value, source) && isCollection(value)) this.#addMembers(value, source, 3);
    return this;
  }

  /** Whether a worker would have nothing to do. */
  get isEmpty(): boolean {
    return this.#entries.size === 0 && this.extras.size === 0;
  }

  get names(): string[] {
    return [...this.#entries.keys()];
  }

  get definitions(): Definition[] {
    return [...this.#entries.values()].map(({ definition }) => definition);
  }

  /** The definition that runs this payload, if this worker has one. */
  find(job: Payload, name: string = wrappedName(job) ?? job.class): Definition | undefined {
    const definition = this.#entries.get(name)?.definition;
    if (definition?.variantFor) return definition.variantFor(job);
    return definition;
  }

  #addMembers(collection: object, source: string, levels: number): void {
    for (const [name, member] of Object.entries(collection) as [string, unknown][]) {
      if (this.#take(member, `${source} (${name})`)) continue;
      if (levels > 1 && isCollection(member)) this.#addMembers(member, source, levels - 1);
    }
  }

  /** Says whether the value was a job or an extra. */
  #take(value: unknown, source: string): boolean {
    const extra = extraOf(value);
    if (extra) this.extras.add(extra);
    const definition = extra?.job ?? definitionOf(value);
    if (definition) this.#define(definition, source);
    return (extra ?? definition) !== undefined;
  }

  #define(definition: Definition, source: string): void {
    if (definition.flaw) throw new Error(`${source}: ${definition.flaw}`);
    if (definition.whole) return this.#define(definition.whole, source);
    if (!definition.perform) return;
    const earlier = this.#entries.get(definition.name);
    if (earlier && earlier.definition !== definition) {
      throw new Error(
        `Two jobs are named "${definition.name}": ${earlier.source} and ${source}. Give each a name of its own.`,
      );
    }
    this.#entries.set(definition.name, earlier ?? { definition, source });
  }
}

/** An array, an object literal or a module. Instances, such as a database client, are not searched. */
function isCollection(value: unknown): value is object {
  return typeof value === "object" && value !== null && (Array.isArray(value) || isPlain(value));
}
