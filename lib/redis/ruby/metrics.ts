/** Sidekiq 8's execution metrics, which Ruby and Node workers add to together. All times are UTC. */

import { pairsOf } from "../../base/pairs.js";
import type { Connection } from "../connection.js";
import { script } from "../script.js";

/** A run falls in the first bucket whose bound, in milliseconds, it is below. */
export const HISTOGRAM_BOUNDS: readonly number[] = [
  20,
  30,
  45,
  65,
  100,
  150,
  225,
  335,
  500,
  750,
  1100,
  1700,
  2500,
  3800,
  5750,
  8500,
  13000,
  20000,
  30000,
  45000,
  65000,
  100000,
  150000,
  225000,
  335000,
  Infinity,
];

/** How wide a period is, and how long Redis keeps it, in seconds. */
export const PERIODS = {
  minute: { width: 60, kept: 8 * 3600 },
  "ten minutes": { width: 600, kept: 72 * 3600 },
} as const;

export type Period = keyof typeof PERIODS;

export interface Tally {
  /** Every run, the failed ones included. */
  processed: number;
  failed: number;
  /** The total time of the runs that succeeded. */
  ms: number;
}

export interface ClassMetrics extends Tally {
  /** The runs that succeeded, by bucket. */
  readonly histogram: number[];
}

const MEASURES = { p: "processed", f: "failed", ms: "ms" } as const;

function periodKey(period: Period, time: Date): string {
  const stamp = time.toISOString();
  const minute = stamp.slice(14, period === "minute" ? 16 : 15);
  return `j|${stamp.slice(2, 10).replaceAll("-", "")}|${time.getUTCHours()}:${minute}`;
}

function histogramKey(name: string, time: Date): string {
  return `h|${name}-${time.getUTCDate()}-${time.getUTCHours()}:${time.getUTCMinutes()}`;
}

const ADD = script(
  "adds",
  `local minute, ten_minutes = ARGV[1], ARGV[2]
  for _, field in ipairs(cjson.decode(ARGV[3])) do
    redis.call('HINCRBY', minute, unpack(field))
    redis.call('HINCRBY', ten_minutes, unpack(field))
  end
  redis.call('EXPIRE', minute, ${PERIODS.minute.kept})
  redis.call('EXPIRE', ten_minutes, ${PERIODS["ten minutes"].kept})
  for _, histogram in ipairs(cjson.decode(ARGV[4])) do
    redis.call('BITFIELD', unpack(histogram))
    redis.call('EXPIRE', histogram[1], ${PERIODS.minute.kept})
  end`,
);

export async function addMetrics(
  connection: Connection,
  classes: ReadonlyMap<string, ClassMetrics>,
  time: Date,
): Promise<void> {
  const fields: string[][] = [];
  const histograms: string[][] = [];
  for (const [name, metrics] of classes) {
    const counts = metrics.histogram.flatMap((count, index) =>
      count > 0 ? ["INCRBY", "u16", `#${index}`, String(count)] : [],
    );
    fields.push([`${name}|p`, String(metrics.processed)]);
    if (metrics.failed > 0) fields.push([`${name}|f`, String(metrics.failed)]);
    if (counts.length === 0) continue;
    fields.push([`${name}|ms`, metrics.ms.toFixed(0)]);
    histograms.push([histogramKey(name, time), "OVERFLOW", "SAT", ...counts]);
  }
  const keys = [periodKey("minute", time), periodKey("ten minutes", time)];
  await connection.run(ADD, [...keys, JSON.stringify(fields), JSON.stringify(histograms)]);
}

export interface PeriodMetrics {
  readonly startsAt: Date;
  readonly classes: Map<string, Tally>;
}

/** The starts of the last `count` periods that Redis still keeps, oldest first. */
function startsOf(period: Period, count: number, now: number): Date[] {
  const { width, kept } = PERIODS[period];
  const length = Math.min(count, kept / width);
  const latest = Math.floor(now / 1000 / width);
  return Array.from({ length }, (_, index) => new Date((latest - length + 1 + index) * width * 1000));
}

const READ = script("reads", "return redis.call('HGETALL', ARGV[1])");

/** Each class's tallies in each of the last `count` periods, oldest first. */
export function readMetrics(
  connection: Connection,
  period: Period,
  count: number,
  now = Date.now(),
): Promise<PeriodMetrics[]> {
  return Promise.all(
    startsOf(period, count, now).map(async (startsAt) => {
      const fields = await connection.run<string[]>(READ, [periodKey(period, startsAt)]);
      const classes = new Map<string, Tally>();
      for (const [field, amount] of pairsOf(fields)) {
        const [, name, measure] = /^(.*)\|(p|f|ms)$/s.exec(field) ?? [];
        if (name === undefined) continue;
        const tally = classes.get(name) ?? { processed: 0, failed: 0, ms: 0 };
        tally[MEASURES[measure as keyof typeof MEASURES]] = Number(amount);
        classes.set(name, tally);
      }
      return { startsAt, classes };
    }),
  );
}

const EVERY_BUCKET = HISTOGRAM_BOUNDS.flatMap((_, index) => ["GET", "u16", `#${index}`]);

/** One class's histogram in each of the last `count` minutes, oldest first. */
export function readHistograms(
  connection: Connection,
  name: string,
  count: number,
  now = Date.now(),
): Promise<number[][]> {
  return Promise.all(
    startsOf("minute", count, now).map((time) =>
      connection.call<number[]>(["BITFIELD_RO", histogramKey(name, time), ...EVERY_BUCKET]),
    ),
  );
}
