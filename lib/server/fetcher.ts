import { Latch } from "../base/latch.js";
import type { Picker } from "../job/feature.js";
import { withoutScope } from "../logging/scope.js";
import type { Effect } from "../redis/effects.js";
import { MOST_PER_EXCHANGE, type Demand } from "../redis/exchange.js";
import type { Joiner } from "../redis/membership.js";
import type { Settings } from "../redis/settings.js";
import { NO_DEMAND, type Ledger } from "./ledger.js";
import type { Manager } from "./manager.js";
import type { Outage } from "./outage.js";
import { shareOut, type QueueSpec } from "./queue-order.js";
import { Watcher } from "./watcher.js";

const PAUSE_POLL_MS = 500;
const LONGEST_BACKOFF_MS = 1_000;
const SLOWEST_PACE_MS = 250;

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
 * - `waiting`: for a slot to come free, or for the watcher to see a job.
 */
export class Fetcher {
  state: "joining" | "exchanging" | "waiting" = "joining";

  readonly #parts: FetcherParts;
  readonly #watcher: Watcher;
  readonly #latch = new Latch();
  readonly #resting = new Map<string, NodeJS.Timeout>();
  readonly #pickers = new Map<string, Picker & { paceMs: number }>();
  #source: Effect | undefined;
  #areQueuesDry = false;
  #isInDoubt = false;
  #isWakeScheduled = false;
  #isStopped = false;
  #loop: Promise<void> | undefined;

  constructor(parts: FetcherParts) {
    this.#parts = parts;
    this.#watcher = new Watcher(parts.settings, parts.member.queues, () => this.#stir());
  }

  async join(): Promise<void> {
    const { ledger, manager, member } = this.#parts;
    manager.reconcile(await ledger.join(member, () => manager.claims()));
    this.state = "exchanging";
    this.#areQueuesDry = false;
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

  fetchThrough(source: Effect | undefined): void {
    this.#source = source;
    if (source) this.#stir();
  }

  pickFrom(queue: string, picker: Picker | undefined): void {
    if (picker) this.#pickers.set(queue, { ...picker, paceMs: 0 });
    else this.#pickers.delete(queue);
    this.#stir();
  }

  rest(queue: string, milliseconds: number): void {
    if (this.#isStopped) return;
    clearTimeout(this.#resting.get(queue));
    const resume = (): void => {
      this.#resting.delete(queue);
      this.#stir();
    };
    this.#resting.set(
      queue,
      withoutScope(() => setTimeout(resume, milliseconds).unref()),
    );
  }

  /** Closes the blocking connections. The slots' hold is what stops the fetching. */
  quiet(): void {
    this.#watcher.close();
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
        const demand = this.#demand();
        if (ledger.hasUnwritten || this.#isInDoubt || (demand.count > 0 && !this.#areQueuesDry)) {
          await this.#exchange(demand);
          outage.succeeded();
          faults = 0;
        } else {
          this.state = "waiting";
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

  #demand(): Demand {
    const { queues, manager } = this.#parts;
    const count = Math.min(manager.slots.wanted, MOST_PER_EXCHANGE);
    if (count === 0) return NO_DEMAND;
    const open = this.#resting.size === 0 ? queues : queues.filter(({ name }) => !this.#resting.has(name));
    return { ...shareOut(open, count), source: this.#source, pickers: this.#pickers };
  }

  async #exchange(demand: Demand): Promise<void> {
    const { ledger, manager } = this.#parts;
    this.state = "exchanging";
    this.#isInDoubt = false;
    // Set before the request, so that news of a job that arrives during it is not overwritten.
    if (demand.count > 0) this.#areQueuesDry = true;
    if (demand.count > 0 && !demand.source) manager.slots.expect(ledger.nextSlot + demand.count);
    const sentAt = performance.now();
    const fetched = await ledger.exchange(demand);
    if (!fetched) return void (this.state = "joining");
    if (demand.count === 0) return;

    const { claims, paused, nextIn } = fetched;
    const bytes = claims.reduce((sum, claim) => sum + claim.bytes.length, 0);
    manager.slots.lookahead.adjust(demand.count, claims.length, bytes, performance.now() - sentAt);
    manager.slots.add(claims);
    // Others' jobs wake us too, so each look at a shared queue that finds nothing of ours puts off the next.
    for (const [name, picker] of this.#pickers)
      picker.paceMs = claims.some(({ queue }) => queue === name) ? 0 : Math.min(2 * picker.paceMs + 1, SLOWEST_PACE_MS);
    if (claims.length === demand.count) return void (this.#areQueuesDry = false);
    if (nextIn !== undefined) this.#watcher.pollIn(nextIn);
    for (const { name } of demand.queues) {
      if (paused.includes(name)) this.#watcher.pollIn(PAUSE_POLL_MS);
      else if (!this.#resting.has(name)) this.#watch(name);
    }
  }

  #watch(queue: string): void {
    const picker = this.#pickers.get(queue);
    this.#watcher.watch(queue, picker?.paceMs);
    if (picker) this.#watcher.watch(picker.beside, picker.paceMs);
  }

  #stir(): void {
    this.#areQueuesDry = false;
    if (this.state === "waiting") this.#latch.wake();
  }
}
