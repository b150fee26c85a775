import type { KeyObject } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import { DAY_MS } from "../base/duration.js";
import { toError } from "../base/thrown.js";
import { FatalJobError } from "../job/errors.js";
import type { Run } from "../job/run.js";
import { decodeJson } from "../wire/decode.js";
import { fieldToken } from "../wire/edit.js";
import { encodeJson } from "../wire/encode.js";
import { scanValue } from "../wire/scan.js";
import { flawOf, withoutQuery } from "./address.js";
import { signatureHeaders } from "./signature.js";

/** A later time is a mistake, such as a timestamp in place of a delay. */
const LONGEST_RETRY_AFTER_MS = 7 * DAY_MS;

/** Where a queue's requests go. None of it enters a payload. */
export interface Endpoint {
  readonly baseUrl: string;
  readonly secret: readonly KeyObject[];
  readonly headers: Readonly<Record<string, string>>;
  readonly callPath: string;
}

/** A request that is to be tried again. */
export class HttpTaskError extends Error {
  override name = "HttpTaskError";

  constructor(
    message: string,
    /** Absent when no answer came. */
    readonly status?: number,
    /** From the answer's `Retry-After`. */
    readonly retryAfterMs?: number,
  ) {
    super(message);
  }
}

/** The receiver answered 410: it will never take this task. */
export class HttpGoneError extends FatalJobError {
  override name = "HttpGoneError";
}

/** Sends a run's request, to the path in its first argument, and gives whatever answer comes. */
export async function post(endpoint: Endpoint, run: Run, body: string, idPrefix = ""): Promise<Response> {
  const path = run.payload.args[0] as string;
  // A payload may have been pushed by anyone, or in any language.
  const flaw = flawOf(path);
  if (flaw) throw new FatalJobError(`The task's path ${flaw}.`);

  const jid = headerText(run.jid);
  const headers = {
    ...(body !== "" && { "content-type": "application/json" }),
    ...endpoint.headers,
    "x-request-id": headerText((run.scope.tags.request_id as string | undefined) || run.jid),
    "x-job-id": jid,
    "x-job-attempt": String(run.attempt),
    ...signatureHeaders(endpoint.secret, idPrefix + jid.replaceAll(".", "%2E"), Date.now(), body),
  };
  const request = { method: "POST", headers, body: Buffer.from(body), redirect: "manual", signal: run.signal } as const;
  try {
    return await fetch(endpoint.baseUrl + path, request);
  } catch (thrown) {
    const { message, code } = toError(toError(thrown).cause ?? thrown) as NodeJS.ErrnoException;
    throw new HttpTaskError(`POST ${withoutQuery(path)} got no answer: ${message || code}`);
  }
}

/** The error for an answer other than 2xx. It quotes none of the answer, which may echo a credential. */
export function failureOf({ status, headers }: Response, run: Run, detail = ""): Error {
  const path = run.payload.args[0] as string;
  const advice = status >= 300 && status < 400 ? ", and redirects are not followed" : "";
  const message = `POST ${withoutQuery(path)} was answered with ${status}${advice}${detail}`;
  if (status === 410) return new HttpGoneError(message);
  return new HttpTaskError(message, status, retryAfterMs(headers.get("retry-after") ?? "", headers.get("date") ?? ""));
}

/** Seconds, or a date, which is on the receiver's clock if the answer says what that reads. */
export function retryAfterMs(retryAfter: string, date: string): number | undefined {
  const delay = /^\d+(\.\d+)?$/.test(retryAfter)
    ? Number(retryAfter) * 1000
    : httpDate(retryAfter) - (httpDate(date) || Date.now());
  return Number.isNaN(delay) ? undefined : Math.ceil(Math.min(Math.max(delay, 0), LONGEST_RETRY_AFTER_MS));
}

/** All three forms start with the day's name. One has no zone, and Date would take that for local time. */
function httpDate(text: string): number {
  return /^[a-z]{3}/i.test(text) ? Date.parse(text.replace(/(:\d\d \d{4})$/, "$1 GMT")) : NaN;
}

/** The JSON of a run's second argument, if it has one, as it was pushed. Encoding it again would turn `1.0` into `1`. */
export function secondArgumentText(run: Run): string {
  const { args } = run.payload;
  const pushed = fieldToken(run.text, "args")!;
  // Middleware may have changed them.
  const text = isDeepStrictEqual(decodeJson(pushed), args) ? pushed : encodeJson(args, "The task");
  const start = scanValue(text, 1).end + 1;
  return text.slice(start, scanValue(text, start).end).trim();
}

function headerText(text: string): string {
  return text.toWellFormed().replaceAll(/[^\x21-\x7e]+/gu, encodeURIComponent);
}
