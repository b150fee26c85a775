import type { Run } from "../job/run.js";

/** Time in the test modes. It stands still while any job works, and jumps ahead when all of them wait. */
export class Clock {
  #now = 0;
  /** How many waits each running job has open. */
  readonly #waits = new Map<Run, number>();
  readonly #sleepers: { dueAt: number; wake: () => void }[] = [];

  started(run: Run): void {
    this.#waits.set(run, 0);
  }

  ended(run: Run): void {
    this.#waits.delete(run);
    this.#tickSoon();
  }

  /** The run waits, until the function that this gives is called. */
  waiting(run: Run): () => void {
    const count = (change: number): void => {
      if (this.#waits.has(run)) this.#waits.set(run, this.#waits.get(run)! + change);
      this.#tickSoon();
    };
    count(1);
    return () => count(-1);
  }

  sleep(milliseconds: number): Promise<void> {
    return new Promise((wake) => {
      const dueAt = this.#now + milliseconds;
      this.#sleepers.splice(this.#sleepers.findLastIndex((other) => other.dueAt <= dueAt) + 1, 0, { dueAt, wake });
      this.#tickSoon();
    });
  }

  #tickSoon(): void {
    if (this.#sleepers.length > 0) setImmediate(() => this.#tick());
  }

  #tick(): void {
    for (const open of this.#waits.values()) if (open === 0) return;
    const first = this.#sleepers.shift();
    if (!first) return;
    this.#now = first.dueAt;
    first.wake();
    this.#tickSoon();
  }
}
