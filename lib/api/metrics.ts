import * as v from "valibot";
import { optionsSchema, validate, wholeNumberSchema } from "../base/validate.js";
import { HISTOGRAM_BOUNDS, PERIODS, readHistograms, readMetrics, type Tally } from "../redis/ruby/metrics.js";
import { connectionOf, type Source } from "./source.js";

export type { Tally };

export interface MetricsWindow {
  /** How far back to look (60). Up to 480 there is a point for each minute, and up to 4,320 for every ten. */
  readonly minutes?: number;
}

export interface JobMetrics {
  readonly name: string;
  readonly totals: Tally;
  /** One for each of `times`. */
  readonly series: readonly Tally[];
}

export interface MetricsResult {
  /** When each period starts, oldest first. */
  readonly times: readonly Date[];
  /** The class that took the most time comes first. */
  readonly jobs: readonly JobMetrics[];
}

export interface Bucket {
  /** The runs in it took less than this many milliseconds, and no less than the bucket before. */
  readonly belowMs: number;
  readonly count: number;
}

const MINUTES_KEPT = PERIODS.minute.kept / 60;
const windowSchema = optionsSchema({ minutes: v.optional(wholeNumberSchema(1, PERIODS["ten minutes"].kept / 60), 60) });

/** How often each class ran and how long it took, in Node workers and in Sidekiq 8's. */
export class Metrics {
  readonly #source: Source;

  constructor(source: Source = {}) {
    this.#source = source;
  }

  async topJobs(window: MetricsWindow = {}): Promise<MetricsResult> {
    const { minutes } = validate(windowSchema, window, "Metrics");
    const connection = connectionOf(this.#source);
    const periods = await (minutes <= MINUTES_KEPT
      ? readMetrics(connection, "minute", minutes)
      : readMetrics(connection, "ten minutes", Math.ceil(minutes / 10)));

    const names = new Set(periods.flatMap(({ classes }) => [...classes.keys()]));
    const none = sum([]);
    const jobs = [...names].map((name) => {
      const series = periods.map(({ classes }) => classes.get(name) ?? none);
      return { name, series, totals: sum(series) };
    });
    return {
      times: periods.map(({ startsAt }) => startsAt),
      jobs: jobs.toSorted((one, other) => other.totals.ms - one.totals.ms),
    };
  }

  /** The run times of a class's successes. They are kept for 480 minutes. */
  async histogram(name: string, window: MetricsWindow = {}): Promise<Bucket[]> {
    const { minutes } = validate(windowSchema, window, "Metrics");
    const byMinute = await readHistograms(connectionOf(this.#source), name, minutes);
    return HISTOGRAM_BOUNDS.map((belowMs, bucket) => ({
      belowMs,
      count: byMinute.reduce((count, counts) => count + counts[bucket]!, 0),
    }));
  }
}

function sum(tallies: readonly Tally[]): Tally {
  const total = (measure: keyof Tally): number => tallies.reduce((sofar, tally) => sofar + tally[measure], 0);
  return { processed: total("processed"), failed: total("failed"), ms: total("ms") };
}
