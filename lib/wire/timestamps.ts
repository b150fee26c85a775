/** Sidekiq 6 and 7 write float seconds. Sidekiq 8 writes integer milliseconds, and reads both. */
export type TimeUnit = "seconds" | "milliseconds";

/** As seconds this is the year 5138, and as milliseconds 1973. */
export const SMALLEST_MILLISECONDS = 1e11;

/** A JSON token. Seconds always keep their fraction, because Sidekiq 8 takes any integer for milliseconds. */
export function timestampToken(epochMs: number, unit: TimeUnit): string {
  return unit === "seconds" ? (epochMs / 1000).toFixed(3) : epochMs.toFixed(0);
}

/** Epoch milliseconds from a timestamp in either unit or in text, or undefined if it is none of them. */
export function readTimestamp(value: unknown): number | undefined {
  const number = typeof value === "string" && /^\d+(\.\d+)?$/.test(value) ? Number(value) : value;
  let epochMs = NaN;
  if (typeof number === "number") epochMs = number < SMALLEST_MILLISECONDS ? number * 1000 : number;
  else if (typeof number === "string") epochMs = Date.parse(number);
  return epochMs >= 0 && epochMs < SMALLEST_MILLISECONDS * 1000 ? epochMs : undefined;
}

/** The unit that a payload came with, which any timestamp added to it must follow. */
export function unitOf(job: Readonly<Record<string, unknown>>): TimeUnit {
  const sample = job.created_at ?? job.enqueued_at ?? job.failed_at;
  return typeof sample === "number" && sample >= SMALLEST_MILLISECONDS ? "milliseconds" : "seconds";
}

/** Seconds since a job entered its queue. */
export function latencyOf(job: Readonly<Record<string, unknown>>): number {
  const since = readTimestamp(job.enqueued_at) ?? readTimestamp(job.created_at);
  return since === undefined ? 0 : Math.max(0, Date.now() - since) / 1000;
}
