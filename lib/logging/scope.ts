import { AsyncLocalStorage } from "node:async_hooks";
import type { Logger } from "pino";
import { singleton } from "../base/singleton.js";

export type Tags = Readonly<Record<string, unknown>>;

/**
 * What follows an async call. There is one store for all of it, because each further AsyncLocalStorage slows every
 * promise in the process. A module above this one adds its own field with `declare module`.
 */
export interface Scope {
  /** Written on every log line, and carried by every job enqueued here. */
  readonly tags: Tags;
  /** Written on every log line, but not passed on: the running job's own jid, class and queue. */
  readonly labels?: Tags;
  /** Replaces the configured logger, for a job with its own level. */
  readonly logger?: Logger;
}

const ROOT: Scope = { tags: {} };
const storage = singleton("scope", () => new AsyncLocalStorage<Scope>());

export function currentScope(): Scope {
  return storage.getStore() ?? ROOT;
}

export function withScope<T>(scope: Scope, run: () => T): T {
  return storage.run(scope, run);
}

/** For timers and sockets that outlive the request or job that happened to start them. */
export function withoutScope<T>(run: () => T): T {
  return storage.getStore() === undefined ? run() : storage.run(ROOT, run);
}
