import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer, type AddressInfo } from "node:net";
import { InMemorySpanExporter, NodeTracerProvider, SimpleSpanProcessor } from "@opentelemetry/sdk-trace-node";
import { configure, defineJob, type Middleware } from "ts-sidekiq";
import { startServer } from "ts-sidekiq/server";
import { tracing } from "ts-sidekiq/telemetry";

const exporter = new InMemorySpanExporter();
new NodeTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] }).register();

configure(tracing());

const yourOwn: Middleware = (_job, next) => next();

const { clientMiddleware, serverMiddleware } = tracing({ propagationStyle: "child" });
configure({ clientMiddleware, serverMiddleware: [...serverMiddleware, yourOwn] });

const probe = createServer().listen(0, "127.0.0.1");
await once(probe, "listening");
const healthPort = (probe.address() as AddressInfo).port;
await once(probe.close(), "close");

const Greet = defineJob("Greet", (name: string) => `Hello, ${name}`);
const server = await startServer({ jobs: [Greet], healthPort, healthHost: "127.0.0.1" });
await Greet.dispatch("Ann").wait();

const metrics = await (await fetch(`http://127.0.0.1:${healthPort}/metrics`)).text();
assert.ok(metrics.includes('sidekiq_jobs_total{queue="default",class="Greet",outcome="done"} 1'));

const [publish, run] = exporter.getFinishedSpans();
assert.deepEqual([publish?.name, run?.name], ["default publish", "default process"]);
assert.equal(run?.parentSpanContext?.spanId, publish?.spanContext().spanId);

await server.stop();
