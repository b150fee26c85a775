/** Sidekiq's own keys, which have no prefix. */
export const sidekiq = {
  queues: "queues",
  queue: (name: string) => `queue:${name}`,
  paused: "paused",
  schedule: "schedule",
  retry: "retry",
  dead: "dead",
  /** With a day (YYYY-MM-DD), that day's counter. */
  stat: (name: "processed" | "failed", day?: string) => (day === undefined ? `stat:${name}` : `stat:${name}:${day}`),
  processes: "processes",
  process: (identity: string) => identity,
  /** Sidekiq 6.4 reads the second, and later versions the first. */
  work: (identity: string) => [`${identity}:work`, `${identity}:workers`] as const,
  signals: (identity: string) => `${identity}-signals`,
} as const;

/** Starts every key of our own. Each has a TTL, a cap, or an owner that removes it. */
export const PREFIX = "ts-sidekiq:";

export const fleet = {
  /** Sorted set: each worker, by when its lease ends on Redis's clock. */
  leases: `${PREFIX}leases`,
  /** Hash: what each worker serves, and when the first of them joined. */
  members: `${PREFIX}members`,
  /** Hash: the jobs that a worker holds, by slot. Removed when it leaves or is recovered. */
  inFlight: (identity: string) => `${PREFIX}in-flight:${identity}`,
  /** Hash, with a TTL: how many crashes a payload was held through, by its SHA-1. */
  crashes: `${PREFIX}crashes`,
} as const;
