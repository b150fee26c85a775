import { DAY_MS } from "../../base/duration.js";
import { PREFIX } from "../keys.js";

/** All have a TTL. */
export const cronKeys = {
  /** Sorted set: each schedule's id, by when it drops off the list. */
  index: `${PREFIX}cron`,
  /** Hash: a schedule's `description`, and `since`, when a worker first had it. */
  schedule: (id: string) => `${PREFIX}cron:schedule:${id}`,
  /** Sorted set: the workers that have a schedule, by when their word lapses. */
  holders: (id: string) => `${PREFIX}cron:holders:${id}`,
  /** Hash: a series' latest `tick`, and the `jid` and time (`at`) of its last job. */
  series: (series: string) => `${PREFIX}cron:series:${series}`,
  /** Hash: by the jid that it is to get, the id of a schedule to run now, and later the answer. */
  requests: `${PREFIX}cron:requests`,
} as const;

/** Longer than any catch-up window. */
export const KEEP_MS = 30 * DAY_MS;
