/** The seam through which something other than a worker, such as an HTTP queue, carries a service's calls. */

import type { Handle } from "../define/handle.js";

export const CALL_TRANSPORT: unique symbol = Symbol.for("ts-sidekiq.call-transport");
export const REPLAY: unique symbol = Symbol.for("ts-sidekiq.replay");

/** A recorded call, in plain JSON: "Customer#submitInvoice", the target's id, and then the arguments. */
export type Call = readonly unknown[];

export interface CallTransport {
  /** The handle whose arguments are a `Call`. A worker that is given the service runs this handle's definition. */
  [CALL_TRANSPORT](service: string): Handle;
}

export interface Replayable {
  /** Loads the entities and calls the method. It rejects with UndeclaredMethodError or EntityNotFoundError. */
  [REPLAY](call: Call): Promise<unknown>;
}
