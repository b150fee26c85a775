import type { IncomingMessage, ServerResponse } from "node:http";
import { isGoneForGood } from "../background/calls.js";
import { REPLAY, type Replayable } from "../background/transport.js";
import { readAtMost } from "../base/read-at-most.js";
import { summarize, toError } from "../base/thrown.js";
import { validate } from "../base/validate.js";
import { FatalJobError } from "../job/errors.js";
import { withLogContext } from "../logging/context.js";
import { logger } from "../logging/logger.js";
import { currentScope, withScope } from "../logging/scope.js";
import { MAX_PAYLOAD_BYTES } from "../wire/encode.js";
import { Refusal } from "../wire/refusal.js";
import { CALL_ID, ERROR_TYPE, RESULT_TYPE } from "./calls.js";
import {
  headerOf,
  verifierFor,
  verifySchema,
  WebhookVerificationError,
  type RequestHeaders,
  type VerifyOptions,
} from "./signature.js";

const LONGEST_MESSAGE = 10_000;

/** A listener for node:http and Express. `fetch` is the same for Hono, Next.js and the like. */
export interface BackgroundHandler {
  (request: IncomingMessage, response: ServerResponse): Promise<void>;
  readonly fetch: (request: Request) => Promise<Response>;
}

interface Incoming {
  readonly method: string | undefined;
  readonly headers: RequestHeaders;
  /** Absent when something else has read it. */
  readonly body: Iterable<Uint8Array> | AsyncIterable<Uint8Array> | undefined;
}

interface Reply {
  readonly status: number;
  readonly headers?: Record<string, string>;
  readonly body?: string | Buffer;
}

/** Takes the calls that `service` sends through an `httpQueue`: verifies each request, and replays its call here. */
export function backgroundHandler(service: object, options: VerifyOptions): BackgroundHandler {
  if (!(REPLAY in Object(service))) throw new TypeError("backgroundHandler: the first argument is a backgroundService");
  const trust = validate(verifySchema, options, "backgroundHandler");
  const answer = (incoming: Incoming): Promise<Reply> =>
    receive(service as Replayable, trust, incoming).catch((thrown: unknown) => {
      logger.warn({ err: thrown }, "refused a background call");
      return errorReply(thrown instanceof WebhookVerificationError ? 401 : 500, toError(thrown));
    });

  const listener = async (request: IncomingMessage, response: ServerResponse): Promise<void> => {
    const { status, headers, body } = await answer({
      method: request.method,
      headers: request.headers,
      body: bodyOf(request),
    });
    response.writeHead(status, headers).end(body);
  };
  const fetch = async (request: Request): Promise<Response> => {
    const unread = request.bodyUsed ? undefined : (request.body ?? []);
    const { status, headers, body } = await answer({ method: request.method, headers: request.headers, body: unread });
    return new Response(body, { status, headers });
  };
  return Object.assign(listener, { fetch });
}

/** `express.raw` leaves the bytes in `body`, and Cloud Functions and Nest in `rawBody`. */
function bodyOf(request: IncomingMessage & { body?: unknown; rawBody?: unknown }): Incoming["body"] {
  const kept = [request.rawBody, request.body].find((body) => body instanceof Uint8Array);
  if (kept) return [kept];
  // A request that is destroyed takes its socket along, and the refusal could not be sent.
  return request.readableEnded ? undefined : request.iterator({ destroyOnReturn: false });
}

async function receive(
  service: Replayable,
  trust: Parameters<typeof verifierFor>[1],
  { method, headers, body }: Incoming,
): Promise<Reply> {
  if (method !== "POST") return { status: 405, headers: { allow: "POST" } };
  const verify = verifierFor(headers, trust);
  if (!headerOf(headers, "webhook-id")!.startsWith(CALL_ID))
    throw new WebhookVerificationError("The request is not a background call");
  if (!body)
    throw new Error(
      "The request's body was read before backgroundHandler could verify it. Mount it before any body parser.",
    );

  const { bytes, isCut } = await readAtMost(body, MAX_PAYLOAD_BYTES);
  if (isCut) return { status: 413, headers: { connection: "close" } };
  const { call, awaited } = verify(bytes) as { call: unknown[]; awaited: boolean | "maybe" };

  const jid = headerOf(headers, "webhook-id")!.slice(CALL_ID.length);
  const attempt = Number(headerOf(headers, "x-job-attempt"));
  // The jid goes on the method's log lines, and on the jobs that it enqueues as their parent.
  return withScope({ ...currentScope(), labels: { jid, class: call[0] } }, () =>
    withLogContext({ request_id: headerOf(headers, "x-request-id") }, () => replay(service, call, awaited, attempt)),
  );
}

async function replay(
  service: Replayable,
  call: unknown[],
  awaited: boolean | "maybe",
  attempt: number,
): Promise<Reply> {
  let value: unknown;
  try {
    value = await service[REPLAY](call);
  } catch (thrown) {
    const error = toError(thrown);
    logger.info({ err: error }, "fail");
    return errorReply(
      error instanceof FatalJobError || isGoneForGood(error, attempt - 1, awaited === true) ? 410 : 500,
      error,
    );
  }
  if (!awaited) return { status: 204 };

  const { pack } = await import("../results/pack.js");
  try {
    return { status: 200, headers: { "content-type": RESULT_TYPE }, body: pack(value) };
  } catch (thrown) {
    if (awaited === "maybe") return { status: 204 };
    const why = thrown instanceof Refusal ? thrown.describe("it") : toError(thrown).message;
    // The work is done, and must not be repeated.
    return errorReply(410, new TypeError(`${String(call[0])} ran, but its result cannot be sent: ${why}`));
  }
}

function errorReply(status: number, error: Error): Reply {
  const { name, message } = summarize(error);
  const body = JSON.stringify({ name: name.slice(0, 200), message: message.slice(0, LONGEST_MESSAGE) });
  return { status, headers: { "content-type": ERROR_TYPE }, body };
}
