import type { Feature, Plugin, Worker } from "../job/feature.js";
import { isFailed, type Outcome } from "../job/outcome.js";
import type { Run } from "../job/run.js";
import { RedisError } from "../redis/errors.js";
import { addMetrics, HISTOGRAM_BOUNDS, type ClassMetrics } from "../redis/ruby/metrics.js";

const FLUSH_MS = 5_000;

/** Names come from payloads, so anyone can send any number of them. Those past the limit share one. */
export const MOST_CLASSES = 1_000;
const OTHERS = "(others)";
const LONGEST_NAME = 255;

/** Puts Node's jobs on Sidekiq 8's Metrics page. */
export const sidekiqMetrics: Feature = { start: (worker) => new Tracker(worker) };

class Tracker implements Plugin {
  #classes = new Map<string, ClassMetrics>();

  constructor(private readonly worker: Worker) {
    worker.every("writing metrics", FLUSH_MS, () => this.#flush());
  }

  ended({ startedAt, scope }: Run, outcome: Outcome): void {
    if (startedAt === undefined || (outcome.kind !== "done" && !isFailed(outcome))) return;
    const name = scope.labels!.class as string;
    const metrics = this.#classes.get(name) ?? this.#open(name);
    metrics.processed++;
    // As in Sidekiq, the time of a failure says nothing about the job, and is left out.
    if (outcome.kind === "done") addTime(metrics, performance.now() - startedAt);
    else metrics.failed++;
  }

  stop(): Promise<void> {
    return this.#flush();
  }

  #open(given: string): ClassMetrics {
    // Ruby splits a field at its first bar.
    const name =
      this.#classes.size < MOST_CLASSES ? given.slice(0, LONGEST_NAME).replaceAll("|", "_").toWellFormed() : OTHERS;
    const metrics = this.#classes.get(name) ?? {
      processed: 0,
      failed: 0,
      ms: 0,
      histogram: HISTOGRAM_BOUNDS.map(() => 0),
    };
    this.#classes.set(name, metrics);
    return metrics;
  }

  async #flush(): Promise<void> {
    const classes = this.#classes;
    if (classes.size === 0) return;
    this.#classes = new Map();
    await addMetrics(this.worker.client.connection, classes, new Date()).catch((error: unknown) => {
      // A gap in a chart is no news beside a Redis that is full or away, which the worker reports by itself.
      if (!(error instanceof RedisError)) throw error;
    });
  }
}

function addTime(metrics: ClassMetrics, ms: number): void {
  let bucket = 0;
  while (ms >= HISTOGRAM_BOUNDS[bucket]!) bucket++;
  metrics.histogram[bucket]!++;
  metrics.ms += ms;
}
