import type { Level, Logger } from "pino";
import { singleton } from "../base/singleton.js";
import { summarize } from "../base/thrown.js";
import { fieldsOf } from "./context.js";
import { createDefaultLogger, LOG_LEVELS } from "./default-logger.js";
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
  const own: Record<string | symbol, unknown> = {
    child: (...args: Parameters<Logger["child"]>) => {
      const child = inner().child(...args) as unknown as Logger;
      return tagged(scopeInForce, () => child);
    },
  };
  const method =
    (level: Level) =>
    (first: unknown, ...rest: unknown[]): void => {
      const scope = scopeInForce();
      const target = loggerIn(scope);
      if (!target.isLevelEnabled(level)) return;
      const write = target[level] as (fields: object, ...rest: unknown[]) => void;
      const fields = fieldsOf(scope);
      if (typeof first !== "object" || first === null) write.call(target, fields, first, ...rest);
      else write.call(target, Object.assign(fields, first instanceof Error ? { err: first } : first), ...rest);
    };
  return new Proxy({} as Logger, {
    get(_, name) {
      if (name === UNTAGGED) return inner();
      if (name !== "silent" && LOG_LEVELS.includes(name as string)) own[name] ??= method(name as Level);
      return Object.hasOwn(own, name) ? own[name] : (Reflect.get(inner(), name) as unknown);
    },
    set: (_, name, value) => Reflect.set(inner(), name, value),
    has: (_, name) => name in inner(),
  });
}
