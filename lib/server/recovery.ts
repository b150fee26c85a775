import type { Feature } from "../job/feature.js";
import { logger } from "../logging/logger.js";
import type { Connection } from "../redis/connection.js";
import { countCrashes } from "../redis/crashes.js";
import { clearHeartbeat } from "../redis/heartbeat.js";
import { Ledger } from "./ledger.js";
import { crashesAfterRecovery } from "./quarantine.js";
import { returnOf } from "./settlement.js";

export interface Rescue {
  readonly connection: Connection;
  readonly features: readonly Feature[];
  /** Who is doing it. */
  readonly identity: string;
}

/**
 * Puts a dead worker's jobs back at the front of their queues, unchanged and in their order, unless its lease has
 * been renewed since `lapsedAt` on Redis's clock. Says how many there were, or undefined if it was left alone.
 */
export async function recover(
  { connection, features, identity }: Rescue,
  dead: string,
  lapsedAt: number,
): Promise<number | undefined> {
  const ledger = new Ledger(connection, dead, identity);
  const claims = await ledger.takeOver(lapsedAt);
  if (!claims) return undefined;

  for (const claim of claims.toReversed()) {
    const settlement = returnOf(features, claim);
    ledger.record({
      ...settlement,
      effects: [...(settlement.effects ?? []), countCrashes(crashesAfterRecovery(claim))],
    });
  }
  if (!(await ledger.close())) return undefined;
  await clearHeartbeat(connection, dead);
  logger.warn({ worker: dead, jobs: claims.length }, "recovered the jobs of a dead worker");
  return claims.length;
}
