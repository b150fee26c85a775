import { inspect } from "node:util";
import * as v from "valibot";

export type Duration = `${number}${"ms" | "s" | "m" | "h" | "d"}`;

export const DAY_MS = 86_400_000;

const UNITS = { ms: 1, s: 1_000, m: 60_000, h: 3_600_000, d: DAY_MS };
const DURATION = /^(\d+(?:\.\d+)?)(ms|s|m|h|d)$/;
const EXPECTED = 'a duration such as "250ms", "30s", "5m", "2h" or "7d"';

/** Node fires a timer that is longer than this at once. */
export const LONGEST_TIMER = 2 ** 31 - 1;

export function isDuration(value: unknown): value is Duration {
  return typeof value === "string" && DURATION.test(value);
}

export function toMilliseconds(duration: Duration): number {
  const match = typeof duration === "string" ? DURATION.exec(duration) : null;
  if (!match) throw new TypeError(`Expected ${EXPECTED}, but got ${inspect(duration)}`);
  return Number(match[1]) * UNITS[match[2] as keyof typeof UNITS];
}

export const durationSchema = v.custom<Duration>(isDuration, `must be ${EXPECTED}`);

export function durationWithin(least: Duration, most: Duration) {
  const isWithin = (milliseconds: number): boolean =>
    milliseconds >= toMilliseconds(least) && milliseconds <= toMilliseconds(most);
  return v.custom<Duration>(
    (value) => isDuration(value) && isWithin(toMilliseconds(value)),
    `must be a duration from "${least}" to "${most}"`,
  );
}

/** How long something lasts in Redis. */
export const periodSchema = durationWithin("1ms", "3650d");

/** A duration that a timer can count down. */
export const timeoutSchema = v.pipe(
  durationSchema,
  v.check((duration) => {
    const milliseconds = isDuration(duration) ? toMilliseconds(duration) : 1;
    return milliseconds > 0 && milliseconds <= LONGEST_TIMER;
  }, "must be above zero and at most 24 days"),
);
