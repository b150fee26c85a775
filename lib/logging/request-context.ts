import { randomUUID } from "node:crypto";
import type { EventEmitter } from "node:events";
import type { IncomingMessage, ServerResponse } from "node:http";
import { MAX_REQUEST_ID_LENGTH, withLogContext } from "./context.js";
import { currentScope, withScope, type Scope } from "./scope.js";

/** Tags all that `next` does with the request's `X-Request-Id`, or with a new one, and echoes that in the response. */
export function tagRequest<T>(request: IncomingMessage, response: ServerResponse, next: () => T): T {
  // Mounted twice, as in an app and its sub-app, it keeps the id that it made the first time.
  const id = requestIdFrom(response.getHeader("X-Request-Id") ?? request.headers["x-request-id"]);
  response.setHeader("X-Request-Id", id);
  return withLogContext({ request_id: id }, () => {
    keepScope(request);
    keepScope(response);
    return next();
  });
}

/** The header is anyone's to write. It is cut down as Rails cuts it, so that both arrive at the same id. */
function requestIdFrom(header: string | number | string[] = ""): string {
  return (
    String(header)
      .replaceAll(/[^\w@-]/g, "")
      .slice(0, MAX_REQUEST_ID_LENGTH) || randomUUID()
  );
}

const KEPT = Symbol.for("ts-sidekiq.kept-scope");

/** A stream's events come from the socket, which knows nothing of this request's scope. The last call holds. */
export function keepScope(emitter: EventEmitter & { [KEPT]?: Scope }): void {
  const isWrapped = KEPT in emitter;
  emitter[KEPT] = currentScope();
  if (isWrapped) return;
  const emit = emitter.emit.bind(emitter);
  emitter.emit = (event, ...args: unknown[]) => withScope(emitter[KEPT]!, () => emit(event, ...args));
}
