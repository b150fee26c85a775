/** Milliseconds on a clock that the processes of one machine share. */
export const now = () => Number(process.hrtime.bigint()) / 1e6;

export async function timed(action) {
  const start = now();
  const value = await action();
  return { ms: now() - start, value };
}

export const perSecond = (count, ms) => (count / ms) * 1000;

export function percentile(values, share) {
  const sorted = values.toSorted((a, b) => a - b);
  const position = (sorted.length - 1) * share;
  const below = sorted[Math.floor(position)];
  return below + (sorted[Math.ceil(position)] - below) * (position % 1);
}

export const median = (values) => percentile(values, 0.5);
