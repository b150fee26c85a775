import type { Feature } from "../job/feature.js";
import { logger } from "../logging/logger.js";
import type { Connection } from "../redis/connection.js";
import { countCrashes } from "../redis/crashes.js";
import type { Engine } from "./engine.js";
import { Ledger } from "./ledger.js";
import { crashesAfterRecovery } from "./quarantine.js";
import { returnOf } from "./settlement.js";

/** Puts dead workers' jobs back at the front of their queues, unchanged and in their order. */
export class Recovery {
  readonly #underWay = new Set<string>();

  constructor(private readonly engine: Engine) {}

  /** Leaves the worker alone if its lease has been renewed since `lapsedAt`, on Redis's clock. */
  begin(dead: string, lapsedAt: number): void {
    if (this.#underWay.has(dead) || this.engine.stopping.aborted) return;
    this.#underWay.add(dead);
    this.#recover(dead, lapsedAt)
      .catch((thrown: unknown) => this.engine.failed(thrown, "recovery"))
      .finally(() => this.#underWay.delete(dead));
  }

  async #recover(dead: string, lapsedAt: number): Promise<void> {
    const { client, features, identity } = this.engine;
    const jobs = await recover({ connection: client.connection, features, identity }, dead, lapsedAt);
    if (jobs !== undefined) logger.warn({ worker: dead, jobs }, "recovered the jobs of a dead worker");
  }
}

export interface Rescuer {
  readonly connection: Connection;
  readonly features: readonly Feature[];
  readonly identity: string;
}

/**
 * Says how many jobs it put back, or undefined if the worker was not this rescuer's to recover. The lease goes last,
 * so whichever step this is cut off at, the next to look starts again.
 */
export async function recover(
  { connection, features, identity }: Rescuer,
  dead: string,
  lapsedAt: number,
): Promise<number | undefined> {
  const ledger = new Ledger(connection, dead, identity);
  const claims = await ledger.takeOver(lapsedAt);
  if (!claims) return undefined;

  for (const claim of claims.toReversed()) {
    const { effects = [], ...settlement } = returnOf(features, claim);
    ledger.record({ ...settlement, effects: [...effects, countCrashes(crashesAfterRecovery(claim))] });
  }
  if (!(await ledger.flush())) return undefined;
  return (await ledger.close()) || claims.length > 0 ? claims.length : undefined;
}
