import { CALL_TRANSPORT, type CallTransport } from "../background/transport.js";
import { toMilliseconds } from "../base/duration.js";
import { readAtMost } from "../base/read-at-most.js";
import { checkName } from "../define/check-options.js";
import { Handle, type Style } from "../define/handle.js";
import type { JobHandle } from "../define/types.js";
import { DEFINITION, type Definition } from "../job/definition.js";
import type { JobOptions, PushOptions } from "../job/options.js";
import type { Run } from "../job/run.js";
import { resultTtlOf } from "../results/mark.js";
import type { Jid, Json } from "../wire/values.js";
import { flawOf } from "./address.js";
import { callStyle, deliverCall, isCall } from "./calls.js";
import { failureOf, HttpTaskError, post, secondArgumentText, type Endpoint } from "./delivery.js";
import { readOptions, type HttpQueueOptions } from "./options.js";

const MOST_ANSWER_BYTES = 1024 * 1024;

/** What `dispatch` gives. */
export interface HttpAnswer {
  readonly status: number;
  /** The first megabyte, as text. */
  readonly body: string;
  readonly truncated: boolean;
}

export interface HttpQueue<Body = unknown>
  extends JobHandle<[path: string, body?: Json<Body>], HttpAnswer>, CallTransport {
  /** Enqueues a POST of `body`, as JSON, to `path` under the base URL. */
  add<B extends Body = Body>(path: string, body?: B & Json<B>): Promise<Jid | null>;
  set(options: PushOptions): HttpQueue<Body>;
}

/** A queue whose tasks are requests. A worker that loads it and serves the queue `name` sends them. */
export function httpQueue<Body = unknown>(name: string, options: HttpQueueOptions): HttpQueue<Body> {
  const where = `httpQueue("${checkName(name, "httpQueue")}")`;
  const { endpoint, job } = readOptions(name, options, where);
  const definition: Definition = {
    name: `HttpTask::${name}`,
    options: { ...job, retryIn: obeyingRetryAfter(job.retryIn) },
    perform: (_, run) => (isCall(run) ? deliverCall(endpoint, run) : deliver(endpoint, run)),
  };
  return queueOf(new Handle(definition, definition.options, taskStyle(where)), endpoint.callPath);
}

function queueOf<Body>(handle: Handle, callPath: string): HttpQueue<Body> {
  const set = handle.set.bind(handle);
  return Object.assign(handle, {
    add: (...args: unknown[]) => handle.push(args),
    set: (options: PushOptions) => queueOf(set(options), callPath),
    [CALL_TRANSPORT]: () => new Handle(handle[DEFINITION], handle.options, callStyle(callPath)),
  }) as never;
}

function taskStyle(where: string): Style {
  return {
    toWire(args) {
      const flaw = flawOf(args[0]);
      if (flaw) throw new TypeError(`${where}: the task's path ${flaw}.`);
      if (args.length > 2) throw new TypeError(`${where}: a task is a path and a body. Give options to set().`);
      return args;
    },
  };
}

async function deliver(endpoint: Endpoint, run: Run): Promise<HttpAnswer | undefined> {
  const response = await post(endpoint, run, secondArgumentText(run));
  if (response.ok && resultTtlOf(run.payload) !== undefined) {
    const { bytes, isCut } = await readAtMost(response.body, MOST_ANSWER_BYTES);
    return { status: response.status, body: bytes.toString(), truncated: isCut };
  }
  // The status has decided the matter, and a body that breaks off must not change that.
  await response.body?.cancel().catch(() => {});
  if (response.ok) return undefined;
  throw failureOf(response, run);
}

/** The queue's own policy may give up, or wait longer, but never less than the receiver asked. */
function obeyingRetryAfter(own: JobOptions["retryIn"]): JobOptions["retryIn"] {
  return async (count, error, job) => {
    const chosen = await own?.(count, error, job);
    const asked = error instanceof HttpTaskError ? error.retryAfterMs : undefined;
    if (asked === undefined || chosen === "discard" || chosen === "kill") return chosen;
    return `${Math.max(asked, chosen ? toMilliseconds(chosen) : 0)}ms`;
  };
}
