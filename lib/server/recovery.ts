import { logger } from "../logging/logger.js";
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

  /** The lease goes last, so whichever step this is cut off at, the next worker to look starts again. */
  async #recover(dead: string, lapsedAt: number): Promise<void> {
    const { client, features, identity } = this.engine;
    const ledger = new Ledger(client.connection, dead, identity);
    const claims = await ledger.takeOver(lapsedAt);
    if (!claims) return;

    for (const claim of claims.toReversed()) {
      const { effects = [], ...settlement } = returnOf(features, claim);
      ledger.record({ ...settlement, effects: [...effects, countCrashes(crashesAfterRecovery(claim))] });
    }
    if (!(await ledger.flush())) return;
    if ((await ledger.close()) || claims.length > 0)
      logger.warn({ worker: dead, jobs: claims.length }, "recovered the jobs of a dead worker");
  }
}
