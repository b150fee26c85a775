import { withoutScope } from "../logging/scope.js";
import type { Claim } from "../redis/exchange.js";
import { Lookahead } from "./lookahead.js";
import { Turnstile } from "./turnstile.js";
import { WaitingRoom } from "./waiting-room.js";

/** Counts a worker's slots, starts the jobs that wait for one, and gives up those that would wait too long. */
export class Slots {
  readonly lookahead = new Lookahead();
  readonly turnstile = new Turnstile();
  /** How many slots are taken. It passes the concurrency when a lent slot is taken back. */
  busy = 0;

  readonly #room = new WaitingRoom();
  #holds = 0;
  /** How many jobs to fetch for free slots. It is small while handlers keep the event loop too busy to start more. */
  #appetite = Infinity;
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
    const free = Math.min(Math.max(0, this.concurrency - this.busy), this.#appetite);
    const { size } = this.lookahead;
    return Math.max(0, Math.min(free + size - this.#room.size, free + Math.ceil(size / 2)));
  }

  /** The jobs that have not started, in order. */
  get waiting(): Claim[] {
    return this.#room.claims;
  }

  /** A fetch for the slots before `end` is going out. If it is one ahead, the loop may block before its reply is read. */
  expect(end: number): void {
    if (this.lookahead.size > 0) this.#offer(end);
  }

  add(claims: readonly Claim[]): void {
    this.#room.add(claims);
    this.#offer(this.#room.end);
    if (claims.length === 0) return;

    this.#appetite *= 2;
    // One of these may be what caused a crash. The next would count against all that wait here, so none is kept waiting.
    if (claims.some(({ crashes }) => crashes > 0)) {
      if (this.lookahead.size > 0) this.#giveUp();
      this.lookahead.reset();
    }
    // When fetching ahead, the next request goes out first, so that Redis works while these jobs run.
    if (this.lookahead.size > 0) process.nextTick(() => setImmediate(() => this.#fill()));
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
    if (this.#isOverdue && this.busy < this.concurrency) this.#appetite = Math.max(1, this.#room.served);
    this.#isOverdue = false;
    this.lookahead.reset();
    this.remove(() => true);
    this.#offer(0);
    return waiting;
  }

  remove(isGone: (claim: Claim) => boolean): void {
    this.#room.remove(isGone);
    this.#watchWaiting();
  }

  /** A job that a feature released has writes to go with its return, which the lease thread cannot make. */
  #offer(end: number): void {
    this.turnstile.offer(this.#room.isPlain ? end : 0, 2 * this.lookahead.patienceMs);
  }

  #fill(): void {
    // A job that ends without awaiting frees its slot from inside this loop.
    if (this.#isFilling) return;
    this.#isFilling = true;
    // The job that freed the slot must lend neither its tags nor its outbox to what is done for the next.
    withoutScope(this.#startWaiting);
    this.#isFilling = false;
    this.#watchWaiting();
  }

  readonly #startWaiting = (): void => {
    const room = this.#room;
    while (room.size > 0 && this.busy < this.concurrency && this.#holds === 0 && !this.#isOverdue) {
      const { claim, fetchedAt } = room.first!;
      // Jobs that block the event loop keep the timer from firing, so the wait is checked here too. The first job of a
      // plain fetch is spared, so that even the busiest worker gets on.
      const isLate = (room.served > 0 || this.lookahead.size > 0) && this.#hasWaitedTooLong(fetchedAt);
      if (isLate || !this.turnstile.pass(claim.number)) {
        this.#giveUp();
      } else {
        room.shift();
        this.busy++;
        this.start(claim);
      }
    }
  };

  #hasWaitedTooLong(fetchedAt: number): boolean {
    const waitedMs = performance.now() - fetchedAt;
    this.lookahead.started(waitedMs);
    return waitedMs >= this.lookahead.patienceMs;
  }

  #giveUp(): void {
    this.#isOverdue = true;
    this.changed();
  }

  #watchWaiting(): void {
    if (this.#room.size === 0) {
      clearTimeout(this.#patience);
      this.#patience = undefined;
    } else {
      this.#patience ??= withoutScope(() => setTimeout(() => this.#checkWaiting(), this.lookahead.patienceMs / 2));
    }
  }

  #checkWaiting(): void {
    this.#patience = undefined;
    const { first } = this.#room;
    if (first && this.#hasWaitedTooLong(first.fetchedAt)) this.#giveUp();
    else this.#watchWaiting();
  }
}
