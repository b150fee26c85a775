import { inspect } from "node:util";
import { isThenable, type Awaitable } from "../base/awaitable.js";
import { didYouMean } from "../base/suggest.js";
import { checkName } from "../define/check-options.js";
import { FatalJobError } from "../job/errors.js";
import type { JobOptions } from "../job/options.js";
import { EntityNotFoundError, type Entity, type EntityId } from "./entity.js";

/** An entity under the name that its bookmarks carry. */
export interface Kind {
  readonly type: string;
  readonly entity: Entity;
}

/** The entities of one service. */
export class Catalog {
  readonly #byType = new Map<unknown, Kind>();
  readonly #byPrototype = new Map<unknown, Kind>();

  constructor(entities: Record<string, Entity>, where: string) {
    if (typeof entities !== "object" || entities === null)
      throw new TypeError(`${where}: its function must return the entities, as in () => ({ Customer: entity(…) })`);
    for (const [type, entity] of Object.entries(entities)) {
      if (!(entity?.methods instanceof Map)) throw new TypeError(`${where}: ${type} must be made with entity()`);
      const twin = this.#byPrototype.get(entity.class.prototype);
      if (twin) throw new TypeError(`${where}: ${twin.type} and ${type} are the same class. Keep one of them.`);
      const kind = { type: checkName(type, where), entity };
      this.#byType.set(type, kind);
      this.#byPrototype.set(entity.class.prototype, kind);
    }
  }

  get kinds(): Kind[] {
    return [...this.#byType.values()];
  }

  /** The kind of its class, or else of the nearest base class that has one. */
  kindOf(value: object): Kind | undefined {
    for (let link = Object.getPrototypeOf(value) as object | null; link; link = Object.getPrototypeOf(link) as object) {
      const kind = this.#byPrototype.get(link);
      if (kind) return kind;
    }
    return undefined;
  }

  /** Its own listed methods, and those that its base classes list. */
  methodsOf({ entity }: Kind): Map<string, JobOptions> {
    const base = this.kindOf(entity.class.prototype as object);
    return new Map([...(base ? this.methodsOf(base) : []), ...entity.methods]);
  }

  idOf({ type, entity }: Kind, instance: object): EntityId {
    const id: unknown = entity.id(instance);
    if (typeof id === "string" || Number.isFinite(id)) return id as EntityId;
    const advice = id === undefined || id === null ? "Save it first." : "Give its id as a string or a number.";
    throw new TypeError(`Cannot bookmark this ${type}: its id is ${inspect(id, { depth: 0 })}. ${advice}`);
  }

  load(type: unknown, id: unknown): Awaitable<object> {
    const kind = this.#byType.get(type);
    if (!kind) {
      const asked = String(type).slice(0, 100);
      const advice = didYouMean(asked, this.#byType.keys() as Iterable<string>);
      throw new TypeError(`This service has no entity named ${JSON.stringify(asked)}.${advice}`);
    }
    // An object would reach the user's ORM as a query.
    if (typeof id !== "string" && typeof id !== "number")
      throw new FatalJobError(`The bookmark of a ${kind.type} must have a string or a number for its id`);

    const insist = (found: unknown): object => {
      if (typeof found !== "object" || found === null) throw new EntityNotFoundError(kind.type, id);
      return found;
    };
    const found = kind.entity.find(id);
    return isThenable(found) ? found.then(insist) : insist(found);
  }
}
