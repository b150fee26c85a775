import { PREFIX } from "../keys.js";

/** Both have a TTL, and are removed when the job is over. */
export const iterationKeys = {
  /** Sidekiq's own hash: `ex` (runs), `c` (the cursor, as JSON), `rt` (seconds) and `cancelled` (epoch seconds). */
  state: (jid: string) => `it-${jid}`,
  /** Hash: how many items are `done`, and their `total`. */
  counts: (jid: string) => `${PREFIX}iteration:${jid}`,
} as const;

/** As in Sidekiq: long enough for all of a job's retries. */
export const STATE_SECONDS = 30 * 24 * 60 * 60;
