import { logger } from "../logging/logger.js";
import type { Connection } from "../redis/connection.js";
import { readDue } from "../redis/due.js";
import { moveEntries, type EntryMove } from "../redis/move-entries.js";
import { toQueue } from "../redis/moves.js";
import { wrapUnreadable } from "../wire/failure.js";
import { DEFAULT_QUEUE, stampEnqueued } from "../wire/payload.js";
import { bury } from "./morgue.js";
import { tryDecode } from "./settlement.js";

/** Under a second, so that a job scheduled a second ahead is seen before it is due, and promoted on time. */
export const SCHEDULER_POLL_MS = 750;
const BATCH = 500;

/** Moves due entries of `retry` and `schedule` to their queues, and says how long to pause before the next look. */
export async function promoteDue(connection: Connection): Promise<number> {
  const { sets, nextIn } = await readDue(connection, BATCH);
  const now = Date.now();
  await Promise.all(
    sets.map(({ set, entries }) =>
      moveEntries(
        connection,
        set,
        entries.map((entry) => promotionOf(entry, now)),
      ),
    ),
  );
  return sets.length > 0 ? 0 : Math.max(1, Math.min(nextIn ?? Infinity, SCHEDULER_POLL_MS));
}

function promotionOf(entry: Buffer, now: number): EntryMove {
  const decoded = tryDecode(entry);
  if (!(decoded instanceof Error)) return { entry, move: toQueue(decoded.job.queue, stampEnqueued(decoded, now)) };

  const { job, text } = wrapUnreadable(entry, { error: decoded, queue: DEFAULT_QUEUE, now });
  logger.error({ jid: job.jid, err: decoded }, "an unreadable scheduled entry was moved to the dead set");
  return { entry, move: bury(text) };
}
