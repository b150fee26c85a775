import { inspect } from "node:util";
import { currentRequestId } from "../wire/current-attributes.js";
import { decodeJson } from "../wire/decode.js";
import { encodeJson } from "../wire/encode.js";
import type { Payload } from "../wire/payload.js";
import { currentScope, withScope, type Scope, type Tags } from "./scope.js";

export const MAX_REQUEST_ID_LENGTH = 255;

/** A tag is repeated on every line, and in every job beneath it. */
const MAX_TAG_LENGTH = 4_096;

/** A tag of one of these names would pass for a part of the log line itself. */
const RESERVED = new Set(["level", "time", "msg", "pid", "hostname", "__proto__"]);

/** Runs `run` with more tags on its log lines, and on those of every job enqueued beneath it. */
export function withLogContext<T>(tags: Tags, run: () => T): T {
  if (typeof tags !== "object" || tags === null || Array.isArray(tags) || typeof run !== "function") {
    throw new TypeError("withLogContext takes an object of tags, and then the function to run with them");
  }
  const scope = currentScope();
  return withScope({ ...scope, tags: { ...scope.tags, ...cleanTags(tags) } }, run);
}

/** For `pino({ mixin: logContextMixin })`. pino writes into what a mixin returns, so this is always a copy. */
export function logContextMixin(): Record<string, unknown> {
  return fieldsOf(currentScope());
}

export function fieldsOf(scope: Scope): Record<string, unknown> {
  return { ...scope.tags, ...scope.labels };
}

/** Writes the scope's tags onto a job that is being enqueued. Fields that the caller set are kept. */
export function stampTags(job: Payload, { tags, labels }: Scope): void {
  let others: Record<string, unknown> | undefined;
  for (const name in tags) {
    if (name === "request_id") job.request_id ??= tags.request_id;
    else (others ??= {})[name] = tags[name];
  }
  if (others) job.log_context = Object.assign(others, job.log_context);
  if (labels) job.parent_jid ??= labels.jid;
}

const NO_TAGS: Tags = Object.freeze({});

/** The tags that a job arrived with. */
export function tagsOf(job: Payload): Tags {
  const { log_context } = job;
  const request_id = job.request_id ?? currentRequestId(job);
  if (request_id === undefined && log_context === undefined) return NO_TAGS;
  const others = typeof log_context === "object" && !Array.isArray(log_context) ? log_context : undefined;
  return cleanTags({ ...others, request_id });
}

/** A tag must never be the reason that a push fails, so one that is too long or not plain JSON becomes text. */
function cleanTags(tags: Tags): Tags {
  const clean: Record<string, unknown> = {};
  for (const [name, value] of Object.entries(tags)) {
    if (value === undefined) continue;
    if (name !== "request_id") clean[RESERVED.has(name) ? `tag_${name}` : name.toWellFormed()] = sendable(value);
    else if (value !== null) clean.request_id = asText(value).slice(0, MAX_REQUEST_ID_LENGTH).toWellFormed();
  }
  return clean;
}

function sendable(value: unknown): unknown {
  if (typeof value === "object" || typeof value === "number" || typeof value === "bigint") {
    try {
      // As deep as it will lie in a payload. The copy keeps later changes to the value out.
      const text = encodeJson([[value]], "A tag");
      if (text.length <= MAX_TAG_LENGTH) return typeof value === "object" ? decodeJson(text.slice(2, -2)) : value;
    } catch {
      // It goes as text.
    }
  }
  return typeof value === "boolean" ? value : asText(value).slice(0, MAX_TAG_LENGTH).toWellFormed();
}

function asText(value: unknown): string {
  return typeof value === "string"
    ? value
    : typeof value === "bigint"
      ? value.toString()
      : inspect(value, { breakLength: Infinity });
}
