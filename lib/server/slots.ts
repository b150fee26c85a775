import { withoutScope } from "../logging/scope.js";
import type { Claim } from "../redis/exchange.js";
import { Lookahead } from "./lookahead.js";

/** Counts a worker's slots, and starts the jobs that wait for one. */
export class Slots {
  readonly lookahead = new Lookahead();
  /** How many slots are taken. It passes the concurrency when a lent slot is taken back. */
  busy = 0;

  #ready: { claim: Claim; fetchedAt: number }[] = [];
  #next = 0;
  #holds = 0;
  #isOverdue = false;
  #isFilling = false;
  #patience: NodeJS.Timeout | undefined;

  constructor(
    private readonly concurrency: number,
    private readonly start: (claim: Claim) => void,
    /** There may be room for more jobs, or jobs to give back. */
    private readonly changed: () => void,
  ) {}

  /** How many jobs to fetch now. Half of the lookahead is on its way while the other half runs. */
  get wanted(): number {
    if (this.#holds > 0) return 0;
    const free = Math.max(0, this.concurrency - this.busy);
    const { size } = this.lookahead;
    return Math.max(0, Math.min(free + size - (this.#ready.length - this.#next), free + Math.ceil(size / 2)));
  }

  /** The jobs that have not started, in order. */
  get waiting(): Claim[] {
    return this.#ready.slice(this.#next).map(({ claim }) => claim);
  }

  add(claims: readonly Claim[]): void {
    if (claims.length === 0) return;
    const fetchedAt = performance.now();
    this.#ready = this.#ready.slice(this.#next);
    this.#next = 0;
    for (const claim of claims) this.#ready.push({ claim, fetchedAt });
    // When fetching ahead, the next request goes out first, so that Redis works while these jobs run.
    if (this.lookahead.size > 0) queueMicrotask(() => setImmediate(() => this.#fill()));
    else this.#fill();
  }

  take(): void {
    this.busy++;
  }

  free(): void {
    this.busy--;
    this.#fill();
    this.changed();
  }

  /** Starts no job, and asks for none, until the function that this gives is called. */
  hold(): () => void {
    this.#holds++;
    this.changed();
    return () => {
      this.#holds--;
      this.#fill();
      this.changed();
    };
  }

  /** Gives up the waiting jobs if they cannot start soon, since another worker may be idle. */
  takeOverdue(): Claim[] {
    if (!this.#isOverdue && this.#holds === 0) return [];
    const { waiting } = this;
    this.#isOverdue = false;
    this.lookahead.reset();
    this.remove(() => true);
    return waiting;
  }

  remove(isGone: (claim: Claim) => boolean): void {
    this.#ready = this.#ready.slice(this.#next).filter(({ claim }) => !isGone(claim));
    this.#next = 0;
    this.#watchWaiting();
  }

  #fill(): void {
    // A job that ends without awaiting frees its slot from inside this loop.
    if (this.#isFilling) return;
    this.#isFilling = true;
    while (this.#next < this.#ready.length && this.busy < this.concurrency && this.#holds === 0 && !this.#isOverdue) {
      const { claim, fetchedAt } = this.#ready[this.#next]!;
      // Jobs that block the event loop keep the timer from firing, so the wait is checked here too.
      if (this.lookahead.size > 0 && this.#hasWaitedTooLong(fetchedAt)) break;
      this.#next++;
      this.busy++;
      this.start(claim);
    }
    this.#isFilling = false;
    this.#watchWaiting();
  }

  #hasWaitedTooLong(fetchedAt: number): boolean {
    const waitedMs = performance.now() - fetchedAt;
    this.lookahead.started(waitedMs);
    if (waitedMs < this.lookahead.patienceMs) return false;
    this.#isOverdue = true;
    this.changed();
    return true;
  }

  #watchWaiting(): void {
    if (this.#next === this.#ready.length) {
      clearTimeout(this.#patience);
      this.#patience = undefined;
    } else {
      this.#patience ??= withoutScope(() => setTimeout(() => this.#checkWaiting(), this.lookahead.patienceMs / 2));
    }
  }

  #checkWaiting(): void {
    this.#patience = undefined;
    const first = this.#ready[this.#next];
    if (first && !this.#hasWaitedTooLong(first.fetchedAt)) this.#watchWaiting();
  }
}
