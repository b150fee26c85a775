const MOST_JOBS = 800;
const MOST_BYTES = 2 * 1024 * 1024;

/** Quick jobs in a row before any is fetched ahead, so that a short run is served in exact order. */
const WARM_UP = 64;

/** A job counts as quick below this or below the round trip, whichever is longer. */
const QUICK_MS = 2;

/** How long a job should wait in this worker, on top of the round trips that fetching ahead is there to hide. */
const TARGET_WAIT_MS = 10;

/**
 * How many jobs to hold beyond the free slots. One round trip for each set of slots would cap the rate of quick
 * jobs, so this grows while jobs are quick and plentiful, and shrinks as soon as they wait. For slow jobs it is zero.
 */
export class Lookahead {
  size = 0;
  #roundTripMs = Infinity;
  #streak = 0;
  #finished = 0;
  #busyMs = 0;
  #longestWaitMs = 0;

  /** Past this wait, the jobs held ahead go back to their queues for other workers. */
  get patienceMs(): number {
    return 5 * this.#targetWaitMs;
  }

  started(waitedMs: number): void {
    if (waitedMs > this.#longestWaitMs) this.#longestWaitMs = waitedMs;
  }

  finished(tookMs: number): void {
    this.#finished++;
    this.#busyMs += tookMs;
  }

  /** After each fetch, which brought `got` of the `asked` jobs, of `bytes` in all. */
  adjust(asked: number, got: number, bytes: number, roundTripMs: number): void {
    this.#roundTripMs = Math.min(this.#roundTripMs, roundTripMs);
    const hasNews = this.#finished > 0;
    const isSlow = this.#busyMs > this.#finished * Math.max(QUICK_MS, this.#roundTripMs);
    this.#streak = isSlow ? 0 : this.#streak + this.#finished;

    if (got < asked) this.size = Math.min(this.size, got);
    else if (isSlow || this.#longestWaitMs > this.#targetWaitMs) this.size = Math.floor(this.size / 2);
    else if (hasNews && this.#streak >= WARM_UP && got > 0) {
      this.size = Math.floor(Math.min(this.size * 1.25 + 2, MOST_JOBS, (MOST_BYTES * got) / bytes));
    }
    this.#finished = this.#busyMs = this.#longestWaitMs = 0;
  }

  reset(): void {
    this.size = this.#streak = 0;
  }

  get #targetWaitMs(): number {
    return TARGET_WAIT_MS + (this.#roundTripMs === Infinity ? 0 : 2 * this.#roundTripMs);
  }
}
