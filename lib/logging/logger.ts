import type { IncomingMessage, ServerResponse } from "node:http";
import { stdSerializers, type Level, type Logger } from "pino";
import { singleton } from "../base/singleton.js";
import { isError, summarize } from "../base/thrown.js";
import { fieldsOf } from "./context.js";
import { createDefaultLogger } from "./default-logger.js";
import { currentScope, type Scope } from "./scope.js";

const chosen = singleton("logger", (): { own?: Logger; fallback?: Logger } => ({}));
const UNTAGGED = Symbol.for("ts-sidekiq.untagged");

/** The logger that lines end up in: the user's own, or else ours. It adds no tags. */
export function baseLogger(): Logger {
  return chosen.own ?? (chosen.fallback ??= createDefaultLogger());
}

export function useLogger(own: Logger | undefined): void {
  chosen.own = (own as { [UNTAGGED]?: Logger } | undefined)?.[UNTAGGED] ?? own;
}

/** A pino logger whose every line carries the tags in force. */
export const logger: Logger = tagged(currentScope, (scope) => scope.logger ?? baseLogger());

/** The same for one job, so that it keeps its tags in callbacks that have lost the async context. */
export function loggerFor(scope: Scope): Logger {
  const scopeInForce = (): Scope => (currentScope().labels === scope.labels ? currentScope() : scope);
  return tagged(scopeInForce, () => scope.logger ?? baseLogger());
}

export function isLogging(scope: Scope, level: Level): boolean {
  return (scope.logger ?? baseLogger()).isLevelEnabled(level);
}

/** Writes one of our own lines. It never throws, whatever the error in it does when it is read. */
export function log(scope: Scope, level: Level, fields: Record<string, unknown>, message: string): void {
  const target = scope.logger ?? baseLogger();
  const line = { ...scope.tags, ...scope.labels, ...fields };
  try {
    target[level](line, message);
  } catch {
    try {
      target[level]({ ...scope.labels, err: line.err instanceof Error ? summarize(line.err) : undefined }, message);
    } catch {
      // With a logger that cannot write there is nobody to tell, and the job must still be settled.
    }
  }
}

/** pino takes a mixin only when a logger is made, so the user's own gets its tags through this wrapper. */
function tagged(scopeInForce: () => Scope, loggerIn: (scope: Scope) => Logger): Logger {
  const inner = (): Logger => loggerIn(scopeInForce());
  const method =
    (level: Level) =>
    (...args: unknown[]): void => {
      const scope = scopeInForce();
      const target = loggerIn(scope);
      if (target.isLevelEnabled(level)) Reflect.apply(target[level], target, withFields(fieldsOf(scope), args));
    };
  const child = (...args: Parameters<Logger["child"]>): Logger => {
    // A child is often made as a module loads, before `configure` has named the logger that it is to be a child of.
    const children = new WeakMap<Logger, Logger>();
    return tagged(scopeInForce, (scope) => {
      const parent = loggerIn(scope);
      if (!children.has(parent)) children.set(parent, parent.child(...args) as unknown as Logger);
      return children.get(parent)!;
    });
  };
  // The wrapper's own methods live on the proxy's target, where a test's spy can replace them.
  const own: Record<string | symbol, unknown> = { child };
  const isOwn = (name: string | symbol): boolean => {
    if (Object.hasOwn(own, name)) return true;
    if (typeof name === "symbol" || !Object.hasOwn(inner().levels.values, name)) return false;
    own[name] = method(name as Level);
    return true;
  };
  return new Proxy(own, {
    get: (_, name) => (name === UNTAGGED ? inner() : Reflect.get(isOwn(name) ? own : inner(), name)) as unknown,
    set: (_, name, value) => Reflect.set(isOwn(name) ? own : inner(), name, value),
    has: (_, name) => name in inner(),
    getOwnPropertyDescriptor: (_, name) => (isOwn(name) ? Reflect.getOwnPropertyDescriptor(own, name) : undefined),
  }) as unknown as Logger;
}

/** The arguments of a call to pino, in any of its forms, with `fields` added. */
function withFields(fields: Record<string, unknown>, args: unknown[]): unknown[] {
  const [first, ...rest] = args;
  if (first === undefined || first === null) return [fields, ...rest];
  if (typeof first !== "object") return [fields, ...args];
  return [Object.assign(fields, asFields(first)), ...rest];
}

/** pino gives an error, a request and a response each a field of its own. */
function asFields(subject: object): object {
  if (isError(subject)) return { err: subject };
  if ("method" in subject && "headers" in subject && "socket" in subject) {
    return stdSerializers.mapHttpRequest(subject as IncomingMessage);
  }
  return "setHeader" in subject ? stdSerializers.mapHttpResponse(subject as ServerResponse) : subject;
}
