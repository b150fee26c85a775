import { logger } from "../logging/logger.js";
import type { Connection } from "../redis/connection.js";
import { promotePlainEntries } from "../redis/due.js";
import { moveEntries, type EntryMove } from "../redis/move-entries.js";
import { toQueue } from "../redis/moves.js";
import { wrapUnreadable } from "../wire/failure.js";
import { DEFAULT_QUEUE, stampEnqueued, tryDecode } from "../wire/payload.js";
import { bury } from "./morgue.js";

/** Under a second, so that a job scheduled a second ahead is seen before it is due, and promoted on time. */
export const SCHEDULER_POLL_MS = 750;

/** Moves due entries of `retry` and `schedule` to their queues, and says how long to pause before the next look. */
export async function promoteDue(connection: Connection): Promise<number> {
  const { left, nextIn = SCHEDULER_POLL_MS } = await promotePlainEntries(connection);
  const now = Date.now();
  for (const { set, entries } of left) {
    const moves = entries.map((entry) => promotionOf(entry, now));
    await moveEntries(connection, set, moves);
  }
  return Math.min(nextIn, SCHEDULER_POLL_MS);
}

function promotionOf(entry: Buffer, now: number): EntryMove {
  const decoded = tryDecode(entry);
  if (!(decoded instanceof Error)) {
    // Strings go out in one write, and each Buffer in a write of its own. This one is known to be valid UTF-8.
    return { entry: entry.toString(), move: toQueue(decoded.job.queue, stampEnqueued(decoded, now)) };
  }

  const { job, text } = wrapUnreadable(entry, { error: decoded, queue: DEFAULT_QUEUE, now });
  logger.error({ jid: job.jid, err: decoded }, "an unreadable scheduled entry was moved to the dead set");
  return { entry, move: bury(text) };
}
