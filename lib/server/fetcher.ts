import { Latch } from "../base/latch.js";
import { withoutScope } from "../logging/scope.js";
import type { Connection } from "../redis/connection.js";
import { MOST_PER_EXCHANGE, type Demand } from "../redis/exchange.js";
import type { Joiner } from "../redis/membership.js";
import type { Settings } from "../redis/settings.js";
import { NO_DEMAND, type Ledger } from "./ledger.js";
import type { Manager } from "./manager.js";
import type { Outage } from "./outage.js";
import type { QueueSpec } from "./queue-order.js";
import { Supply } from "./supply.js";

const LONGEST_BACKOFF_MS = 1_000;

export interface FetcherParts {
  readonly settings: Settings;
  readonly queues: readonly QueueSpec[];
  readonly member: Joiner;
  readonly ledger: Ledger;
  readonly manager: Manager;
  readonly outage: Outage;
}

/**
 * The loop that writes outcomes and fetches jobs, one exchange at a time. It is always in one of these states:
 *
 * - `joining`: at boot, and after any fault, since the last exchange may or may not have run.
 * - `exchanging`: there are outcomes to write, or free slots and queues that may have jobs.
 * - `waiting`: for a slot to come free, or for the supply to hear of a job.
 */
export class Fetcher {
  state: "joining" | "exchanging" | "waiting" = "joining";
  readonly supply: Supply;

  readonly #parts: FetcherParts;
  readonly #latch = new Latch();
  #isInDoubt = false;
  #isWakeScheduled = false;
  #isStopped = false;
  #loop: Promise<void> | undefined;

  constructor(parts: FetcherParts) {
    this.#parts = parts;
    this.supply = new Supply(parts.settings, parts.queues, () => {
      if (this.state === "waiting") this.#latch.wake();
    });
  }

  async join(): Promise<void> {
    const { ledger, manager, member } = this.#parts;
    manager.reconcile(await ledger.join(member, () => manager.claims()));
    this.state = "exchanging";
    this.supply.isDry = false;
    // Only an exchange shows that an outage is over, and a worker with no free slot would make none.
    this.#isInDoubt = true;
  }

  start(): void {
    this.#loop = this.#run();
  }

  /** Looks again at the end of this turn of the event loop, so that all that finish in it share an exchange. */
  wake(): void {
    if (this.#isWakeScheduled || this.state !== "waiting") return;
    this.#isWakeScheduled = true;
    withoutScope(() =>
      setImmediate(() => {
        this.#isWakeScheduled = false;
        this.#latch.wake();
      }),
    );
  }

  /** Makes an exchange even if there is nothing to write or fetch, to learn whether we are still a member. */
  doubt(): void {
    this.#isInDoubt = true;
    this.wake();
  }

  /** Ends the loop, after the exchange under way. */
  async stop(): Promise<void> {
    this.#isStopped = true;
    this.#latch.wake();
    await this.#loop;
  }

  async #run(): Promise<void> {
    const { ledger, manager, outage } = this.#parts;
    let faults = 0;
    while (!this.#isStopped) {
      try {
        if (this.state === "joining") await this.join();
        // Between exchanges, so that no later job is on its way that would go back in front of these.
        manager.giveBack(manager.slots.takeOverdue());
        const wanted = Math.min(manager.slots.wanted, MOST_PER_EXCHANGE);
        const demand = wanted === 0 ? NO_DEMAND : this.supply.demand(wanted);
        if (ledger.hasUnwritten || this.#isInDoubt || (demand.count > 0 && !this.supply.isDry)) {
          await this.#exchange(demand);
          outage.succeeded();
          faults = 0;
        } else {
          this.state = "waiting";
          if (demand.count > 0 && manager.isIdle) this.supply.lieInWait(this.#fetchOnArrival);
          await this.#latch.wait();
        }
      } catch (thrown) {
        this.state = "joining";
        if (this.#isStopped) return;
        outage.failed(thrown, "fetching");
        await this.#latch.wait(Math.min(10 * 4 ** faults++, LONGEST_BACKOFF_MS));
      }
    }
  }

  /**
   * Saves an idle worker the round trip between hearing of a job and fetching it. It takes one job only, and only when
   * no handler runs that could block the event loop and keep it waiting.
   */
  readonly #fetchOnArrival = async (connection: Connection, demand: Demand): Promise<void> => {
    const { ledger, manager } = this.#parts;
    const claims = await ledger.fetchUnlessOvertaken(connection, demand).catch(() => this.doubt());
    if (claims?.length) manager.slots.add(claims);
  };

  async #exchange(demand: Demand): Promise<void> {
    const { ledger, manager } = this.#parts;
    this.state = "exchanging";
    this.#isInDoubt = false;
    // Set before the request, so that news of a job that arrives during it is not overwritten.
    if (demand.count > 0) this.supply.isDry = true;
    if (demand.count > 0 && !demand.source) manager.slots.expect(ledger.nextSlot + demand.count);
    const sentAt = performance.now();
    const fetched = await ledger.exchange(demand);
    if (!fetched) return void (this.state = "joining");
    if (demand.count === 0) return;

    const { claims } = fetched;
    const bytes = claims.reduce((sum, claim) => sum + claim.bytes.length, 0);
    manager.slots.lookahead.adjust(demand.count, claims.length, bytes, performance.now() - sentAt);
    manager.slots.add(claims);
    this.supply.answered(demand, fetched);
  }
}
