/**
 * Spans with the names, attributes and links of Ruby's opentelemetry-instrumentation-sidekiq. As there, the
 * application's propagator writes straight onto the payload, so `traceparent` is a top-level field.
 */

import {
  context,
  propagation,
  ROOT_CONTEXT,
  SpanKind,
  SpanStatusCode,
  trace,
  type Attributes,
  type Span,
  type TextMapGetter,
  type Tracer,
} from "@opentelemetry/api";
import * as v from "valibot";
import { summarize, toError } from "../base/thrown.js";
import { optionsSchema, validate } from "../base/validate.js";
import { VERSION } from "../base/version.js";
import type { Middleware } from "../client/config.js";
import { isFailed } from "../job/outcome.js";
import { currentScope } from "../logging/scope.js";
import { className } from "../wire/display.js";
import type { Payload } from "../wire/payload.js";
import { readTimestamp } from "../wire/timestamps.js";

export interface TracingOptions {
  /** Names a span by its queue, as in "default process", or by its class. Defaults to "queue". */
  spanNaming?: "queue" | "job_class";
  /** How a run relates to the span that enqueued it. Defaults to "link": a trace of its own, with a link. */
  propagationStyle?: "link" | "child" | "none";
}

/** To be given to `configure`, alone or ahead of other middleware. */
export interface Tracing {
  readonly clientMiddleware: readonly Middleware[];
  readonly serverMiddleware: readonly Middleware[];
}

type Settings = Required<TracingOptions> & { readonly tracer: () => Tracer };

const tracingSchema = optionsSchema({
  spanNaming: v.optional(v.picklist(["queue", "job_class"]), "queue"),
  propagationStyle: v.optional(v.picklist(["link", "child", "none"]), "link"),
});

/** Propagators expect text, and a payload's field may hold anything. */
const FIELDS: TextMapGetter<Payload> = {
  keys: Object.keys,
  get: (job, name) => (typeof job[name] === "string" ? job[name] : undefined),
};

/** Middleware that makes a span for each push and each run, through the application's OpenTelemetry SDK. */
export function tracing(options: TracingOptions = {}): Tracing {
  // Asked for each time, since the SDK may start later, and through another copy of the API.
  const settings = {
    ...validate(tracingSchema, options, "tracing"),
    tracer: () => trace.getTracer("ts-sidekiq", VERSION),
  };
  return {
    clientMiddleware: [(job, next) => tracePush(settings, job, next)],
    serverMiddleware: [(job, next) => traceRun(settings, job, next)],
  };
}

async function tracePush(settings: Settings, job: Payload, next: () => Promise<unknown>): Promise<unknown> {
  const { subject, attributes } = describe(settings, job, job.queue);
  const span = settings.tracer().startSpan(`${subject} publish`, { kind: SpanKind.PRODUCER, attributes });
  const inSpan = trace.setSpan(context.active(), span);
  propagation.inject(inSpan, job);
  span.addEvent("created_at");
  try {
    return await context.with(inSpan, next);
  } catch (thrown) {
    recordFailure(span, toError(thrown));
    throw thrown;
  } finally {
    span.end();
  }
}

function traceRun(settings: Settings, job: Payload, next: () => Promise<unknown>): Promise<unknown> {
  const run = currentScope().run!;
  const { subject, attributes } = describe(settings, job, run.queue);
  const carried = propagation.extract(ROOT_CONTEXT, job, FIELDS);
  const origin = trace.getSpanContext(carried);
  const options = {
    kind: SpanKind.CONSUMER,
    attributes: { ...attributes, "messaging.operation": "process" },
    root: settings.propagationStyle !== "child",
    links: origin && settings.propagationStyle === "link" ? [{ context: origin }] : [],
  };
  const span = settings.tracer().startSpan(`${subject} process`, options, carried);
  for (const event of ["created_at", "enqueued_at"]) {
    const at = readTimestamp(job[event]);
    if (at !== undefined) span.addEvent(event, new Date(at));
  }
  // The handler may never return: it may have timed out, been put back, or be a workflow that has left to wait.
  run.onEnded((outcome) => {
    span.setAttribute("messaging.sidekiq.outcome", outcome.kind);
    if (isFailed(outcome)) recordFailure(span, outcome.error);
    span.end();
  });
  return context.with(trace.setSpan(carried, span), next);
}

function describe({ spanNaming }: Settings, job: Payload, queue: string): { subject: string; attributes: Attributes } {
  const name = className(job);
  return {
    subject: spanNaming === "queue" ? queue : name,
    attributes: {
      "messaging.system": "sidekiq",
      "messaging.sidekiq.job_class": name,
      "messaging.message_id": job.jid,
      "messaging.destination": queue,
      "messaging.destination_kind": "queue",
    },
  };
}

function recordFailure(span: Span, error: Error): void {
  const summary = summarize(error);
  span.recordException(summary);
  span.setStatus({ code: SpanStatusCode.ERROR, message: `Unhandled exception of type: ${summary.name}` });
}
