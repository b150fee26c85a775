/** Fits the app to each framework. They differ in who knows the mount path, and in who reads a form's body. */

import type { IncomingMessage, ServerResponse } from "node:http";
import { getRequestListener } from "@hono/node-server";
import type { App } from "./app.js";

/** A listener for node:http, and middleware for Express. */
export interface Dashboard {
  (request: IncomingMessage, response: ServerResponse): void;
  /** For Hono, and any server built on Request and Response. The request's URL must still hold `path`. */
  readonly fetch: (request: Request) => Promise<Response>;
  /** For Fastify's `register`. */
  readonly fastify: (instance: unknown) => Promise<void>;
}

interface Incoming extends IncomingMessage {
  /** Express takes the mount path off `url`, and keeps it here. */
  baseUrl?: string;
  originalUrl?: string;
  body?: unknown;
  /** The Node adapter reads this in place of the stream. */
  rawBody?: Buffer;
}

/** The little of Fastify that is used, so that its types need not be installed. */
interface Fastify {
  readonly prefix: string;
  removeAllContentTypeParsers(): void;
  addContentTypeParser(
    type: string,
    parse: (request: unknown, body: unknown, done: (error: null) => void) => void,
  ): void;
  all(path: string, handle: (request: { raw: Incoming }, reply: { raw: ServerResponse; hijack(): void }) => void): void;
}

export function mountable(app: App, path: string | undefined): Dashboard {
  const serve = (incoming: Incoming, outgoing: ServerResponse, base: string): void => {
    const fetch = (request: Request) => app.fetch(request, { base, incoming });
    void getRequestListener(fetch, { overrideGlobalObjects: false })(incoming, outgoing);
  };

  const listener = (incoming: Incoming, outgoing: ServerResponse): void => {
    incoming.url = incoming.originalUrl ?? incoming.url;
    if (incoming.readableEnded) incoming.rawBody = formAgain(incoming.body);
    serve(incoming, outgoing, incoming.baseUrl || (path ?? ""));
  };

  return Object.assign(listener, {
    fetch: async (request: Request) => app.fetch(request, { base: path ?? "" }),
    async fastify(instance: unknown) {
      const fastify = instance as Fastify;
      fastify.removeAllContentTypeParsers();
      fastify.addContentTypeParser("*", (_request, _body, done) => done(null));
      for (const route of ["/", "/*"]) {
        fastify.all(route, (request, reply) => {
          reply.hijack();
          serve(request.raw, reply.raw, fastify.prefix);
        });
      }
    },
  });
}

/** The bytes of a form that earlier middleware has already read. */
function formAgain(body: unknown): Buffer {
  if (typeof body === "string" || Buffer.isBuffer(body)) return Buffer.from(body);
  const form = new URLSearchParams();
  for (const [name, given] of Object.entries(body ?? {})) {
    // Some parsers turn a long list into an object.
    for (const value of typeof given === "object" ? Object.values(given ?? {}) : [given])
      form.append(name, String(value));
  }
  return Buffer.from(form.toString());
}
