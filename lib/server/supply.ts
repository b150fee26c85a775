import type { Picker } from "../job/feature.js";
import { withoutScope } from "../logging/scope.js";
import type { Connection } from "../redis/connection.js";
import type { Effect } from "../redis/effects.js";
import type { Demand, Fetched } from "../redis/exchange.js";
import type { Settings } from "../redis/settings.js";
import { shareOut, type QueueSpec } from "./queue-order.js";
import { Watcher } from "./watcher.js";

const PAUSE_POLL_MS = 500;
const SLOWEST_PACE_MS = 250;

/** Where a worker's jobs come from: which queues to ask, how, and whether they are worth asking now. */
export class Supply {
  /** The last fetch fell short, and nothing has happened since to say that another would not. */
  isDry = false;
  screen: Effect | undefined;

  readonly #watcher: Watcher;
  readonly #resting = new Map<string, NodeJS.Timeout>();
  readonly #pickers = new Map<string, Picker & { paceMs: number }>();
  #source: Effect | undefined;
  /** The queue that gave the last job. */
  #likeliest: string;

  constructor(
    settings: Settings,
    private readonly queues: readonly QueueSpec[],
    /** There may be jobs again. */
    private readonly stirred: () => void,
  ) {
    const names = queues.map(({ name }) => name);
    this.#likeliest = names[0]!;
    this.#watcher = new Watcher(settings, names, () => this.#stir());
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
    clearTimeout(this.#resting.get(queue));
    const resume = (): void => {
      this.#resting.delete(queue);
      this.#stir();
    };
    const timer = withoutScope(() => setTimeout(resume, milliseconds).unref());
    this.#resting.set(queue, timer);
  }

  demand(wanted: number): Demand {
    const open = this.#resting.size === 0 ? this.queues : this.queues.filter(({ name }) => !this.#resting.has(name));
    const { count, queues } = shareOut(open, wanted);
    return { count, queues, source: this.#source, pickers: this.#pickers, screen: this.screen };
  }

  /** After a fetch. If it fell short, arranges to hear when there is more. */
  answered(demand: Demand, { claims, paused, nextIn }: Fetched): void {
    this.#likeliest = claims[0]?.queue ?? this.#likeliest;
    // Others' jobs wake us too, so each look at a shared queue that finds nothing of ours puts off the next.
    for (const [name, picker] of this.#pickers)
      picker.paceMs = claims.some(({ queue }) => queue === name) ? 0 : Math.min(2 * picker.paceMs + 1, SLOWEST_PACE_MS);

    if (claims.length === demand.count) return void (this.isDry = false);
    if (nextIn !== undefined) this.#watcher.pollIn(nextIn);
    for (const { name } of demand.queues) {
      if (paused.includes(name)) this.#watcher.pollIn(PAUSE_POLL_MS);
      else if (!this.#resting.has(name)) this.#watch(name);
    }
  }

  /** Leaves a fetch in Redis for when the next job comes. A feature's source or picker may be out of date by then. */
  lieInWait(fetch: (connection: Connection, demand: Demand) => Promise<void>): void {
    if (this.#source || this.#pickers.size > 0) return;
    this.#watcher.behind(this.#likeliest, (connection) => fetch(connection, this.demand(1)));
  }

  /** Closes the blocking connections. The slots' hold is what stops the fetching. */
  close(): void {
    this.#watcher.close();
  }

  #watch(queue: string): void {
    const picker = this.#pickers.get(queue);
    this.#watcher.watch(queue, picker?.paceMs);
    if (picker) this.#watcher.watch(picker.beside, picker.paceMs);
  }

  #stir(): void {
    this.isDry = false;
    this.stirred();
  }
}
