import * as v from "valibot";
import { didYouMean } from "../base/suggest.js";
import { dueAt, dueIn, nameSchema } from "../client/fields.js";
import { checkJobOptions } from "../define/check-options.js";
import { Handle } from "../define/handle.js";
import { DEFINITION } from "../job/definition.js";
import { UndeclaredMethodError } from "../later/method-calls.js";
import type { Payload } from "../wire/payload.js";
import { defineCalls, type Calls } from "./calls.js";
import { Catalog } from "./catalog.js";
import { CALL_TRANSPORT, REPLAY, type Call, type CallTransport } from "./transport.js";
import type { Background, CallOptions, Entities, ServiceOptions } from "./types.js";

const serviceEntries = {
  name: v.optional(nameSchema),
  via: v.optional(v.custom<CallTransport>((via) => CALL_TRANSPORT in Object(via), "must be an httpQueue")),
};

type Send = (handle: Handle, args: unknown[], due: number | undefined) => unknown;

const push: Send = (handle, args, due) => handle.push(args, due);
const dispatch: Send = (handle, args, due) =>
  due === undefined ? handle.dispatch(...args) : handle.dispatchAt(new Date(due), ...args);

/**
 * `background(customer).submitInvoice(invoice)` records the call, and a worker replays it on freshly loaded entities.
 * `entities` is called on first use, so the classes that it names may themselves import this service.
 */
export function backgroundService<E extends Entities>(entities: () => E, options: ServiceOptions = {}): Background<E> {
  const { name = "Background", via, ...defaults } = checkJobOptions(options, "backgroundService", serviceEntries);
  if (typeof entities !== "function")
    throw new TypeError("backgroundService takes a function that gives the entities: () => ({ Customer: entity(…) })");

  const carrier = via?.[CALL_TRANSPORT](name);
  let built: Service | undefined;
  const service = (): Service => {
    if (built) return built;
    const catalog = new Catalog(entities(), "backgroundService");
    return (built = { catalog, ...defineCalls(name, catalog, defaults, carrier) });
  };

  const background = (target: object, given?: CallOptions): object => recorder(service(), push, target, given);
  const members = {
    dispatch: (target: object, given?: CallOptions): object => recorder(service(), dispatch, target, given),
    attach: (jid: string) => (carrier ?? new Handle(service().definition, defaults)).attach(jid),
    async [REPLAY](call: Call): Promise<unknown> {
      const variant = service().definition.variantFor!({ args: call } as Payload);
      return variant.perform!([...call], undefined as never);
    },
  };
  return Object.defineProperty(Object.assign(background, members), DEFINITION, {
    get: () => carrier?.[DEFINITION] ?? service().definition,
  }) as never;
}

interface Service extends Calls {
  readonly catalog: Catalog;
}

function recorder({ catalog, handles }: Service, send: Send, target: object, given: CallOptions | undefined): object {
  const kind = typeof target === "object" && target !== null ? catalog.kindOf(target) : undefined;
  if (!kind) {
    const known = catalog.kinds.map(({ type }) => type).join(", ");
    const got = target ? `an instance of ${target.constructor?.name}` : String(target);
    throw new TypeError(`background() takes one of its entities (${known}), but got ${got}`);
  }
  const methods = handles.get(kind)!;

  function record(method: string, args: unknown[]): unknown {
    const handle = methods.get(method);
    if (!handle) {
      const advice = didYouMean(method, methods.keys()) || ` Add it to the "methods" of its entity().`;
      throw new UndeclaredMethodError(`${kind!.type}#${method} cannot be called in the background.${advice}`);
    }
    if (!given) return send(handle, [target, ...args], undefined);
    const { in: delay, at, ...options } = given;
    const name = `${kind!.type}#${method}`;
    if (delay !== undefined && at !== undefined)
      throw new TypeError(`Cannot enqueue ${name}: give "in" or "at", not both`);
    const due = delay === undefined ? at && dueAt(at, name) : dueIn(delay, name);
    return send(handle.set(options), [target, ...args], due);
  }

  return new Proxy(NOTHING, {
    // Without a `then`, a recorder can be returned from an async function.
    get: (_, method) =>
      typeof method === "symbol" || method === "then" ? undefined : (...args: unknown[]) => record(method, args),
  });
}

const NOTHING = Object.freeze({});
