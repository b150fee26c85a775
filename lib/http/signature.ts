/** The symmetric signatures of Standard Webhooks (standardwebhooks.com), so that any of its libraries can verify ours. */

import { createHmac, createSecretKey, timingSafeEqual, type KeyObject } from "node:crypto";
import * as v from "valibot";
import { durationSchema, toMilliseconds, type Duration } from "../base/duration.js";
import { optionsSchema, validate } from "../base/validate.js";
import { decodeJson } from "../wire/decode.js";

/** `whsec_` and then base64. With a list, requests are signed with each and any one verifies, for a change of secret. */
export type Secret = string | readonly string[];

export type RequestHeaders = Headers | Readonly<Record<string, string | readonly string[] | undefined>>;

export class WebhookVerificationError extends Error {
  override name = "WebhookVerificationError";
}

const LEAST_KEY_BYTES = 24;
const SECRET = /^\s*(?:whsec_)?([A-Za-z0-9+/]+)={0,2}\s*$/;

function bytesOf(secret: unknown): Buffer {
  return Buffer.from((typeof secret === "string" && SECRET.exec(secret)?.[1]) || "", "base64");
}

/** Gives key objects, which show nothing when they are logged or inspected. */
export const secretSchema = v.pipe(
  v.unknown(),
  v.transform((secret) => [secret].flat().map(bytesOf)),
  v.check(
    (keys) => keys.length > 0 && keys.every(({ length }) => length >= LEAST_KEY_BYTES),
    `needs to be "whsec_" and then ${LEAST_KEY_BYTES} or more random bytes in base64. Make one with: echo whsec_$(openssl rand -base64 32)`,
  ),
  v.transform((keys) => keys.map((key) => createSecretKey(key))),
);

export const verifySchema = optionsSchema({ secret: secretSchema, tolerance: v.optional(durationSchema, "5m") });

function sign(key: KeyObject, id: string, timestamp: string, body: string | Uint8Array): string {
  return `v1,${createHmac("sha256", key).update(`${id}.${timestamp}.`).update(body).digest("base64")}`;
}

/** `id` must hold no full stop, which parts it from what else is signed. */
export function signatureHeaders(keys: readonly KeyObject[], id: string, now: number, body: string) {
  const timestamp = String(Math.floor(now / 1000));
  return {
    "webhook-id": id,
    "webhook-timestamp": timestamp,
    "webhook-signature": keys.map((key) => sign(key, id, timestamp, body)).join(" "),
  };
}

export function headerOf(headers: RequestHeaders, name: string): string | undefined {
  if (typeof headers.get === "function") return headers.get(name) ?? undefined;
  const value = Object.entries(headers).find(([given]) => given.toLowerCase() === name)?.[1] as unknown;
  return Array.isArray(value) ? value.join(" ") : typeof value === "string" ? value : undefined;
}

export interface VerifyOptions {
  secret: Secret;
  /** How far a request's timestamp may be from this host's clock. Defaults to 5 minutes. */
  tolerance?: Duration;
}

/** Checks what the headers alone can show, and gives the check of the body, so that a stale request need not be read. */
export function verifierFor(
  headers: RequestHeaders,
  { secret: keys, tolerance }: { secret: readonly KeyObject[]; tolerance: Duration },
): (body: string | Uint8Array) => unknown {
  const [id, timestamp, signatures] = ["webhook-id", "webhook-timestamp", "webhook-signature"].map((name) => {
    const value = headerOf(headers, name);
    if (!value) throw new WebhookVerificationError(`The request has no ${name} header`);
    return value;
  }) as [string, string, string];
  if (!/^\d+$/.test(timestamp) || Math.abs(Date.now() - Number(timestamp) * 1000) > toMilliseconds(tolerance))
    throw new WebhookVerificationError(
      `The request's webhook-timestamp is not within ${tolerance} of this host's clock`,
    );

  return (body) => {
    const given = signatures.split(" ").map((signature) => Buffer.from(signature));
    const isSigned = keys.some((key) => {
      const expected = Buffer.from(sign(key, id, timestamp, body));
      return given.some((signature) => signature.length === expected.length && timingSafeEqual(signature, expected));
    });
    if (!isSigned)
      throw new WebhookVerificationError("The request's signature does not match its body and this secret");
    return parse(typeof body === "string" ? body : new TextDecoder().decode(body));
  };
}

function parse(text: string): unknown {
  try {
    return text === "" ? undefined : decodeJson(text);
  } catch {
    throw new WebhookVerificationError("The request is signed, but its body is not JSON");
  }
}

/** Gives the JSON in a request's raw body, or throws a WebhookVerificationError if it is not signed and recent. */
export function verifyWebhook(body: string | Uint8Array, headers: RequestHeaders, options: VerifyOptions): unknown {
  if (typeof body !== "string" && !(body instanceof Uint8Array)) {
    throw new TypeError(
      "verifyWebhook: the body must be the raw text or bytes, since parsing loses what was signed. " +
        'In Express, use express.raw({ type: "*/*" }) on this route.',
    );
  }
  return verifierFor(headers, validate(verifySchema, options, "verifyWebhook"))(body);
}
