import type { Demand } from "../redis/exchange.js";

export interface QueueSpec {
  readonly name: string;
  /** Without any weights, queues are served in strict order. */
  readonly weight?: number;
}

/** Divides a fetch among the queues as if each of its jobs were fetched alone, in Sidekiq's order. */
export function shareOut(queues: readonly QueueSpec[], count: number, random: () => number = Math.random): Demand {
  if (queues.length === 0) return { count: 0, queues: [] };
  if (!isWeighted(queues)) return { count, queues: queues.map(({ name }) => ({ name, share: count })) };

  // Sorting by a random root is a weighted shuffle (Efraimidis and Spirakis).
  const order = queues
    .map(({ name, weight = 1 }) => ({ name, weight, share: 0, rank: random() ** (1 / weight) }))
    .toSorted((one, other) => other.rank - one.rank);

  // Evenly spaced points from a random start give each queue its due on average, with the least spread.
  const step = order.reduce((sum, { weight }) => sum + weight, 0) / count;
  let point = random() * step;
  let edge = 0;
  for (const queue of order) {
    edge += queue.weight;
    queue.share = Math.max(0, Math.ceil((edge - point) / step));
    point += queue.share * step;
  }
  return { count, queues: order };
}

export function isWeighted(queues: readonly QueueSpec[]): boolean {
  return queues.some(({ weight }) => weight !== undefined);
}
