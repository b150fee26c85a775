/** The sending side of a `backgroundService` over HTTP. handler.ts is the other. */

import { readAtMost } from "../base/read-at-most.js";
import type { Style } from "../define/handle.js";
import { FatalJobError } from "../job/errors.js";
import type { Run } from "../job/run.js";
import { ResultError } from "../results/errors.js";
import { awaitedOf } from "../results/mark.js";
import { failureOf, post, secondArgumentText, type Endpoint } from "./delivery.js";

/** Starts a call's `webhook-id`. That is signed and a path is not, so no ordinary task can pass for a call. */
export const CALL_ID = "call_";

/** The type of an answer that holds a result, packed as results are in Redis so that it reads back the same. */
export const RESULT_TYPE = "application/vnd.ts-sidekiq.result";

/** The type of an answer that holds the name and message of the method's error, in JSON. */
export const ERROR_TYPE = "application/vnd.ts-sidekiq.error+json";

const MOST_ERROR_BYTES = 64 * 1024;

export function callStyle(path: string): Style {
  return {
    toWire: (call) => [path, call],
    adapt: (template) => ({ ...template, fields: { ...template.fields, http_call: true } }),
  };
}

export function isCall(run: Run): boolean {
  return run.payload.http_call === true;
}

export async function deliverCall(endpoint: Endpoint, run: Run): Promise<unknown> {
  const awaited = awaitedOf(run.payload);
  const response = await post(
    endpoint,
    run,
    `{"call":${secondArgumentText(run)},"awaited":${JSON.stringify(awaited)}}`,
    CALL_ID,
  );
  const type = response.headers.get("content-type")?.split(";")[0];
  if (type === ERROR_TYPE) throw await errorIn(response, run);
  if (type === RESULT_TYPE && response.ok && awaited) return resultIn(response);

  await response.body?.cancel().catch(() => {});
  if (!response.ok) throw failureOf(response, run);
  if (awaited === "maybe") return new ResultError(`${endpoint.callPath} made the call, but could not send its result`);
  if (awaited)
    throw new FatalJobError(`${endpoint.callPath} took the call but gave no result. Serve it with backgroundHandler.`);
  return undefined;
}

async function resultIn({ body }: Response): Promise<unknown> {
  const { MAX_RESULT_BYTES, unpack } = await import("../results/pack.js");
  const { bytes, isCut } = await readAtMost(body, MAX_RESULT_BYTES);
  if (isCut) throw new FatalJobError("The call was made, but its result is too large");
  return unpack(bytes);
}

/** It takes the name of the method's own error, as it would have in a worker. */
async function errorIn(response: Response, run: Run): Promise<Error> {
  const { bytes } = await readAtMost(response.body, MOST_ERROR_BYTES);
  const { name, message } = JSON.parse(bytes.toString()) as Error;
  return Object.assign(failureOf(response, run, `: ${message}`), { name: String(name) });
}
