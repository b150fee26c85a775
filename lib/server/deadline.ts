import { setTimeout as sleep } from "node:timers/promises";

const POLL_MS = 5;

/** What a supervised worker gets beyond its shutdown timeout, for its last writes and hooks, before it is killed. */
export const KILL_GRACE_MS = 10_000;

/** A point in time to wait up to. Only slow paths wait this way, where polling is simpler than events from every part. */
export class Deadline {
  readonly #at: number;

  constructor(milliseconds: number) {
    this.#at = performance.now() + milliseconds;
  }

  get hasPassed(): boolean {
    return performance.now() >= this.#at;
  }

  /** This deadline, or a later one if less than `milliseconds` is left of it. */
  orAtLeast(milliseconds: number): Deadline {
    return new Deadline(Math.max(this.#at - performance.now(), milliseconds));
  }

  /** Says whether the condition came to hold in time. */
  async until(holds: () => boolean): Promise<boolean> {
    while (!holds() && !this.hasPassed) await sleep(POLL_MS);
    return holds();
  }

  /** Says whether the work ended in time. It goes on if it did not. */
  wait(work: Promise<unknown>): Promise<boolean> {
    return new Promise((resolve, reject) => {
      const timer = setTimeout(resolve, Math.max(0, this.#at - performance.now()), false);
      work.finally(() => clearTimeout(timer)).then(() => resolve(true), reject);
    });
  }
}
