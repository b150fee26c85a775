import {
  AggregatorRegistry,
  Counter,
  Gauge,
  Histogram,
  Registry,
  type MetricObjectWithValues,
  type MetricValue,
} from "prom-client";
import type { Page, Plugin, Worker } from "../job/feature.js";
import type { Outcome } from "../job/outcome.js";
import type { Run } from "../job/run.js";
import { labelOf } from "../limits/limit.js";
import { readTimestamp } from "../wire/timestamps.js";
import { fleetMetrics } from "./fleet-metrics.js";

const BUCKETS = [0.005, 0.025, 0.1, 0.25, 1, 2.5, 10, 30, 120, 600, 3600];

type Part = MetricObjectWithValues<MetricValue<string>>[];

/** Counts one worker's runs, in a registry apart from the application's, and serves /metrics. */
export class Metrics implements Plugin {
  readonly pages: Readonly<Record<string, Page<Part>>>;
  readonly #registry = new Registry();
  readonly #runs = new Counter({
    name: "sidekiq_jobs_total",
    help: "Runs that have ended, by outcome.",
    labelNames: ["queue", "class", "outcome"],
    registers: [this.#registry],
  });
  readonly #duration = this.#histogram("sidekiq_job_duration_seconds", "Time from a run's start to its outcome.");
  readonly #wait = this.#histogram("sidekiq_job_wait_seconds", "Time from a job's entering its queue to its start.");

  constructor(worker: Worker) {
    this.#gauge("sidekiq_jobs_running", "Jobs that have started and not ended.", () => [...worker.running()].length);
    this.#gauge("sidekiq_concurrency", "Jobs that can run at once.", () => worker.concurrency);
    this.pages = {
      "/metrics": {
        collect: () => this.#registry.getMetricsAsJSON(),
        async render(parts) {
          const registry = Registry.merge([sum(parts), await fleetMetrics(worker.client.connection)]);
          return { type: registry.contentType, body: await registry.metrics() };
        },
        keep: (parts) =>
          sum(parts.map((part) => part.filter(({ type }) => String(type) !== "gauge"))).getMetricsAsJSON(),
      },
    };
  }

  ended({ queue, definition, startedAt, payload }: Run, { kind }: Outcome): void {
    // It is only on its way to a limit's line, or back to its queue.
    if (startedAt === undefined && (kind === "parked" || kind === "put back")) return;
    // A payload can name any class, and each name would be a series for ever.
    const labels = { queue, class: definition ? labelOf(definition) : "(unknown)" };
    this.#runs.inc({ ...labels, outcome: kind.replace(" ", "_") });
    if (startedAt === undefined) return;

    const tookMs = performance.now() - startedAt;
    const enqueuedAt = readTimestamp(payload.enqueued_at);
    this.#duration.observe(labels, tookMs / 1000);
    if (enqueuedAt !== undefined) this.#wait.observe(labels, Math.max(0, Date.now() - tookMs - enqueuedAt) / 1000);
  }

  #histogram(name: string, help: string): Histogram {
    return new Histogram({ name, help, labelNames: ["queue", "class"], buckets: BUCKETS, registers: [this.#registry] });
  }

  #gauge(name: string, help: string, read: () => number): void {
    const gauge: Gauge = new Gauge({ name, help, registers: [this.#registry], collect: () => gauge.set(read()) });
  }
}

function sum(parts: Part[]): Registry {
  return AggregatorRegistry.aggregate(parts);
}
