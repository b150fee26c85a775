/** `requestContext`, with its option of an interaction for each request. */

import type { IncomingMessage, ServerResponse } from "node:http";
import { Readable } from "node:stream";
import * as v from "valibot";
import { functionSchema, optionsSchema, validate } from "../base/validate.js";
import type { Client } from "../client/client.js";
import { keepScope, tagRequest } from "../logging/request-context.js";
import { isUser } from "./interaction.js";
import { OpenInteraction, type Description } from "./open.js";
import { routeOf } from "./route.js";
import { tolerate } from "./tolerate.js";
import type { Details, RecordedError } from "./types.js";

/** All but `skip` are asked again as the request goes on, since its route and user are not known at first. */
export interface RequestInteractions<Request> {
  /** Defaults to its method and route, such as "GET /customers/:id". */
  name?: (request: Request) => string | undefined;
  user?: (request: Request) => string | number | null | undefined;
  /** Kept beside its method and status. */
  details?: (request: Request) => Details | undefined;
  /** Requests that are not worth a record, such as health checks. */
  skip?: (request: Request) => boolean;
}

export interface RequestOptions<Request> {
  /** Makes each request an interaction. */
  interactions?: boolean | RequestInteractions<Request>;
}

const callback = v.optional(functionSchema());
const callbacksSchema = optionsSchema({ name: callback, user: callback, details: callback, skip: callback });
const requestSchema = optionsSchema({
  interactions: v.optional(v.lazy((given) => (typeof given === "boolean" ? v.boolean() : callbacksSchema))),
});

/** The middleware may be mounted twice, as in an app and its sub-app. */
const recorded = new WeakSet<IncomingMessage>();

/** Tags all that a request does with its `X-Request-Id`, or with a new one, and echoes that in the response. */
export function requestContext<Request extends IncomingMessage = IncomingMessage>(
  options: RequestOptions<Request> = {},
): <T>(request: Request, response: ServerResponse, next: () => T) => T {
  // Mounted uncalled, it would be given each request as its options, and leave it unanswered.
  if (options instanceof Readable)
    throw new TypeError("requestContext makes the middleware: app.use(requestContext())");
  const { interactions } = validate(requestSchema, options, "requestContext") as RequestOptions<Request>;
  if (!interactions) return tagRequest;

  const callbacks = interactions === true ? {} : interactions;
  return (request, response, next) =>
    tagRequest(request, response, () => {
      if (recorded.has(request) || tolerate(() => callbacks.skip?.(request))) return next();
      recorded.add(request);
      const open = new RequestInteraction((ask) => describe(request, response, callbacks, ask));
      if (response.destroyed) open.finish(response);
      else response.once("close", () => open.finish(response));
      return open.run(() => {
        keepScope(request);
        keepScope(response);
        return next();
      });
    });
}

type Ask = <T>(question: () => T) => T | undefined;

class RequestInteraction extends OpenInteraction {
  #hasFinished = false;
  #isFresh = false;

  constructor(private readonly look: (ask: Ask) => Description) {
    super(look(tryEarly));
  }

  override refresh(): void {
    if (!this.#hasFinished) this.describe(this.look(tryEarly));
  }

  /** A bulk's many pushes look at the request once. */
  override prepare(client: Client): void {
    if (!this.#isFresh) {
      this.refresh();
      this.#isFresh = true;
      queueMicrotask(() => (this.#isFresh = false));
    }
    super.prepare(client);
  }

  finish(response: ServerResponse): void {
    this.#hasFinished = true;
    this.describe(this.look(tolerate));
    this.end(failureOf(response));
  }
}

/** `request.user.id` throws until the request is authenticated, and that is worth a warning only at its end. */
function tryEarly<T>(question: () => T): T | undefined {
  try {
    return question();
  } catch {
    return undefined;
  }
}

function describe<Request extends IncomingMessage>(
  request: Request,
  response: ServerResponse,
  callbacks: RequestInteractions<Request>,
  ask: Ask,
): Description {
  const status = response.headersSent ? response.statusCode : undefined;
  return {
    name: String(ask(() => callbacks.name?.(request)) || `${request.method} ${routeOf(request)}`),
    user: ask(() => {
      const user = callbacks.user?.(request);
      if (!isUser(user)) throw new TypeError('requestContext: "user" must give a string or a number, such as an id');
      return user;
    }),
    details: { method: request.method, status, ...ask(() => ({ ...callbacks.details?.(request) })) },
  };
}

function failureOf({ writableEnded, statusCode }: ServerResponse): RecordedError | undefined {
  if (!writableEnded) return { name: "Aborted", message: "The connection closed before the response had ended" };
  return statusCode >= 500 ? { name: "ServerError", message: `The response had the status ${statusCode}` } : undefined;
}
