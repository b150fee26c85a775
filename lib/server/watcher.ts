import { Connection } from "../redis/connection.js";
import type { Settings } from "../redis/settings.js";
import { untilQueued } from "../redis/watch.js";

/** Redis can block on one queue for each connection. Queues past this many are polled. */
const MOST_CONNECTIONS = 8;
const POLL_MS = 100;

/** Tells an idle worker when one of its queues may have a job. */
export class Watcher {
  readonly #connections = new Map<string, Connection>();
  /** The queues that are being watched, each with the call that waits behind the watch, if there is one. */
  readonly #watching = new Map<string, Promise<void> | undefined>();
  #poll: NodeJS.Timeout | undefined;
  #pollAt = 0;
  #isClosed = false;

  constructor(
    private readonly settings: Settings,
    queues: readonly string[],
    private readonly stirred: () => void,
  ) {
    for (const queue of queues.slice(0, MOST_CONNECTIONS)) this.#connections.set(queue, new Connection(settings));
  }

  /** However soon the queue has a job, says so no sooner than `paceMs` from now. */
  watch(queue: string, paceMs = 0): void {
    if (this.#isClosed || this.#watching.has(queue)) return;
    if (!this.#connections.has(queue) && this.#connections.size < MOST_CONNECTIONS)
      this.#connections.set(queue, new Connection(this.settings));
    const connection = this.#connections.get(queue);
    if (!connection) return this.pollIn(POLL_MS);

    const earliest = performance.now() + paceMs;
    const tell = (): void => {
      const earlyMs = earliest - performance.now();
      if (earlyMs > 0) this.pollIn(earlyMs);
      else this.stirred();
    };
    this.#watching.set(queue, undefined);
    untilQueued(connection, queue)
      .finally(() => {
        const behind = this.#watching.get(queue);
        this.#watching.delete(queue);
        return behind;
      })
      // Redis refuses this command when it is full, which is just when the queues need draining.
      .then(tell, () => this.pollIn(POLL_MS));
  }

  /** Makes a call that Redis takes up the moment that the watch on this queue ends. It must not reject. */
  behind(queue: string, call: (connection: Connection) => Promise<void>): void {
    if (this.#isClosed || !this.#watching.has(queue) || this.#watching.get(queue)) return;
    this.#watching.set(queue, call(this.#connections.get(queue)!));
  }

  pollIn(milliseconds: number): void {
    const at = performance.now() + milliseconds;
    if (this.#isClosed || (this.#poll && this.#pollAt <= at)) return;
    clearTimeout(this.#poll);
    this.#pollAt = at;
    this.#poll = setTimeout(() => {
      this.#poll = undefined;
      this.stirred();
    }, milliseconds);
  }

  close(): void {
    this.#isClosed = true;
    clearTimeout(this.#poll);
    for (const connection of this.#connections.values()) connection.destroy();
  }
}
