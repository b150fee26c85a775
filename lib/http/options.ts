import * as v from "valibot";
import type { Duration } from "../base/duration.js";
import { wholeNumberSchema } from "../base/validate.js";
import { checkJobOptions } from "../define/check-options.js";
import type { JobOptions } from "../job/options.js";
import { rateSchema, type Rate } from "../limits/rate.js";
import { baseUrlSchema, flawOf } from "./address.js";
import type { Endpoint } from "./delivery.js";
import { secretSchema, type Secret } from "./signature.js";

export interface HttpQueueOptions extends Omit<JobOptions, "queue"> {
  /** Every task's path is added to this. */
  baseUrl: string | URL;
  secret: Secret;
  /** Short for `limit: { rate }`. */
  rate?: Rate;
  /** Short for `limit: { concurrency }`. */
  concurrency?: number;
  /** Sent with every request, such as `Authorization`. They stay in the worker. */
  headers?: Readonly<Record<string, string>>;
  /** Where a `backgroundService` sends its calls. Defaults to "/background". */
  callPath?: string;
  /** For the whole request and its answer. Defaults to 30 s. */
  timeout?: Duration;
}

/** Ours to write, or the transport's. */
const RESERVED_HEADER = /^(webhook-.*|x-request-id|x-job-.*|host|connection|content-length|transfer-encoding)$/i;

// The messages do not start with "must", so that no value is quoted after them.
const headersSchema = v.pipe(
  v.record(
    v.pipe(
      v.string(),
      v.regex(/^[\w!#$%&'*+.^`|~-]+$/, "is not a header's name"),
      v.check((name) => !RESERVED_HEADER.test(name), "is set for each request, and cannot be given"),
      v.toLowerCase(),
    ),
    v.pipe(v.string("needs a string"), v.trim(), v.regex(/^[\t\x20-\x7e]*$/, "holds a character that a header cannot")),
    "needs an object of names and values",
  ),
);

const ownEntries = {
  baseUrl: baseUrlSchema,
  secret: secretSchema,
  rate: v.optional(rateSchema),
  concurrency: v.optional(wholeNumberSchema(1)),
  headers: v.optional(headersSchema, {}),
  callPath: v.optional(
    v.custom<string>(
      (path) => !flawOf(path),
      ({ input }) => flawOf(input)!,
    ),
    "/background",
  ),
  queue: v.optional(v.never("is the first argument")),
};

type Checked = JobOptions & Endpoint & Pick<HttpQueueOptions, "rate" | "concurrency">;

/** Parts what may be shown, the job's options, from what may not. */
export function readOptions(
  name: string,
  options: HttpQueueOptions,
  where: string,
): { endpoint: Endpoint; job: JobOptions } {
  const checked = checkJobOptions<JobOptions>(options, where, ownEntries) as Checked;
  const { baseUrl, secret, headers, callPath, rate, concurrency, limit, timeout = "30s", ...others } = checked;
  const isLimited = limit ?? rate ?? concurrency;
  return {
    endpoint: { baseUrl, secret, headers, callPath },
    job: {
      ...others,
      queue: name,
      timeout,
      limit: isLimited
        ? { ...limit, rate: rate ?? limit?.rate, concurrency: concurrency ?? limit?.concurrency }
        : undefined,
    },
  };
}
