import type { Connection } from "./connection.js";
import { sidekiq } from "./keys.js";

const BLOCK_SECONDS = 5;

/**
 * Resolves when the queue has a job, or after a few seconds. Ruby's pushes send no notice, so this blocks on a move
 * from the queue's end to the same end, which takes nothing. The connection can be dropped at any time.
 */
export async function untilQueued(connection: Connection, queue: string): Promise<void> {
  const key = sidekiq.queue(queue);
  await connection.call(["BLMOVE", key, key, "RIGHT", "RIGHT", String(BLOCK_SECONDS)], {
    bytes: true,
    blocksFor: BLOCK_SECONDS * 1000,
  });
}
