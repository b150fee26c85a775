import * as v from "valibot";
import { DAY_MS, isDuration, toMilliseconds, type Duration } from "../base/duration.js";

/** So many starts in a period: "10/s", "100/m", "5000/h", "1/d" or "300/15m". */
export type Rate = `${number}/${"s" | "m" | "h" | "d" | Duration}`;

const YEAR_MS = 366 * DAY_MS;

/** Milliseconds between two starts, or undefined for what is not a rate. */
export function gapOf(rate: unknown): number | undefined {
  const [, count, period = ""] = (typeof rate === "string" && /^(\d+(?:\.\d+)?)\/(.+)$/.exec(rate)) || [];
  const duration = /^[smhd]$/.test(period) ? `1${period}` : period;
  const gap = isDuration(duration) ? toMilliseconds(duration) / Number(count) : NaN;
  return gap > 0 && gap <= YEAR_MS ? gap : undefined;
}

export const rateSchema = v.custom<Rate>(
  (rate) => gapOf(rate) !== undefined,
  'must be a rate such as "10/s", "100/m", "5000/h" or "300/15m", of at least one a year',
);
