import assert from "node:assert/strict";
import { context, propagation, SpanKind, SpanStatusCode, trace } from "@opentelemetry/api";
import { InMemorySpanExporter, NodeTracerProvider, SimpleSpanProcessor } from "@opentelemetry/sdk-trace-node";
import { defineJob, Workflow } from "ts-sidekiq";
import { tracing } from "ts-sidekiq/telemetry";
import { onCleanup } from "../support/cleanup.js";
import { eventually } from "../support/eventually.js";
import { useRedis } from "../support/redis.js";
import { configureForTest, pushRaw, serve, waitForEntries } from "../support/server.js";

const TRACE_ID = "4bf92f3577b34da6a3ce929d0e0e4736";
const SPAN_ID = "00f067aa0ba902b7";

/** The fields that Ruby's instrumentation adds to a payload. */
const FROM_RUBY = { traceparent: `00-${TRACE_ID}-${SPAN_ID}-01`, tracestate: "vendor=1", baggage: "tenant=acme" };

describe("tracing", () => {
  const redis = useRedis();

  function startTracing(options) {
    const exporter = new InMemorySpanExporter();
    configureForTest(tracing(options));
    new NodeTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] }).register();
    onCleanup(() => [trace, context, propagation].forEach((api) => api.disable()));
    const named = (name) => exporter.getFinishedSpans().filter((span) => span.name === name);
    return Object.assign((name) => eventually(() => named(name)[0] ?? false), { all: named });
  }

  it("makes a producer span, and writes its context on the payload where Ruby reads it", async () => {
    const span = startTracing();
    const request = trace.getTracer("app").startSpan("request");
    const active = propagation.setBaggage(
      trace.setSpan(context.active(), request),
      propagation.createBaggage({ tenant: { value: "acme" } }),
    );
    const jid = await context.with(active, () => defineJob("Sync", () => {}, { queue: "low" }).performAsync());

    const publish = await span("low publish");
    const { traceId, spanId } = publish.spanContext();
    const { traceparent, baggage } = JSON.parse(await redis.client.lIndex("queue:low", 0));
    assert.deepEqual([traceparent, baggage], [`00-${traceId}-${spanId}-01`, "tenant=acme"]);
    assert.deepEqual(
      [publish.kind, publish.parentSpanContext.spanId],
      [SpanKind.PRODUCER, request.spanContext().spanId],
    );
    assert.deepEqual(publish.attributes, {
      "messaging.system": "sidekiq",
      "messaging.sidekiq.job_class": "Sync",
      "messaging.message_id": jid,
      "messaging.destination": "low",
      "messaging.destination_kind": "queue",
    });
  });

  const styles = {
    link: { isSameTrace: false, parent: undefined, links: [SPAN_ID] },
    child: { isSameTrace: true, parent: SPAN_ID, links: [] },
    none: { isSameTrace: false, parent: undefined, links: [] },
  };
  for (const [style, expected] of Object.entries(styles)) {
    it(`relates a run to Ruby's span in the style "${style}"`, async () => {
      const span = startTracing(style === "link" ? undefined : { propagationStyle: style });
      let tenant;
      const Child = defineJob("Child", () => {}, { queue: "low" });
      const Probe = defineJob("Probe", async () => {
        await Child.performAsync();
        tenant = propagation.getActiveBaggage().getEntry("tenant").value;
      });
      await pushRaw(redis, { ...FROM_RUBY, created_at: 1760000000.5, enqueued_at: 1760000001000 });
      await serve({ jobs: [Probe] });

      const run = await span("default process");
      const links = run.links.map((link) => link.context.spanId);
      assert.deepEqual(
        { isSameTrace: run.spanContext().traceId === TRACE_ID, parent: run.parentSpanContext?.spanId, links },
        expected,
      );
      assert.deepEqual(
        [run.kind, run.attributes["messaging.operation"], tenant],
        [SpanKind.CONSUMER, "process", "acme"],
      );
      assert.deepEqual(
        run.events.map(({ name, time }) => [name, time]),
        [
          ["created_at", [1760000000, 5e8]],
          ["enqueued_at", [1760000001, 0]],
        ],
      );
      assert.equal((await span("low publish")).parentSpanContext.spanId, run.spanContext().spanId);
    });
  }

  it("records a failure, and keeps the context for the retry", async () => {
    const span = startTracing({ spanNaming: "job_class" });
    await pushRaw(redis, FROM_RUBY);
    await serve({ jobs: [defineJob("Probe", () => Promise.reject(new RangeError("too high")))] });

    const { status, events } = await span("Probe process");
    assert.deepEqual(status, { code: SpanStatusCode.ERROR, message: "Unhandled exception of type: RangeError" });
    assert.equal(events.at(-1).attributes["exception.message"], "too high");
    await waitForEntries(redis, "retry", 1, (job) => job.traceparent === FROM_RUBY.traceparent);
  });

  it("ends the span of a handler that never returns", async () => {
    const span = startTracing({ spanNaming: "job_class" });
    const Stuck = defineJob("Stuck", () => new Promise(() => {}), { timeout: "10ms" });
    class Sleeper extends Workflow("Sleeper") {
      async perform() {
        await this.sleep("1h");
      }
    }
    await Promise.all([Stuck.performAsync(), Sleeper.performAsync()]);
    await serve({ jobs: [Stuck, Sleeper] });

    assert.match((await span("Stuck process")).status.message, /JobTimeoutError/);
    const { status, attributes } = await span("Sleeper process");
    assert.deepEqual([status.code, attributes["messaging.sidekiq.outcome"]], [SpanStatusCode.UNSET, "parked"]);
  });

  it("makes one span for each row of a bulk, and one for each run of a limited job", async () => {
    const span = startTracing();
    const Sync = defineJob("Sync", () => {}, { limit: { concurrency: 1 } });
    await serve({ jobs: [Sync] });
    await Sync.dispatchBulk([[], [], []]).wait();

    const linked = span.all("default process").map(({ links }) => links[0].context.spanId);
    assert.deepEqual(
      linked,
      span.all("default publish").map((publish) => publish.spanContext().spanId),
    );
    assert.equal(linked.length, 3);
  });

  it("runs a job whose trace fields are nonsense", async () => {
    const span = startTracing();
    await pushRaw(redis, { traceparent: 7, baggage: { a: 1 }, created_at: "never" });
    await serve({ jobs: [defineJob("Probe", () => {})] });

    const { links, attributes } = await span("default process");
    assert.deepEqual([links, attributes["messaging.sidekiq.outcome"]], [[], "done"]);
  });

  it("adds nothing to a payload when no SDK has started", async () => {
    configureForTest(tracing());
    await defineJob("Sync", () => {}).performAsync();
    assert.doesNotMatch(await redis.client.lIndex("queue:default", 0), /traceparent/);
  });
});
