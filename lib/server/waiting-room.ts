import type { Claim } from "../redis/exchange.js";

interface Waiter {
  readonly claim: Claim;
  readonly fetchedAt: number;
}

/** The jobs that have been fetched and have not started, in order. */
export class WaitingRoom {
  /** How many have left by the front since the last change of any other kind. */
  served = 0;
  #waiters: Waiter[] = [];

  get size(): number {
    return this.#waiters.length - this.served;
  }

  get first(): Waiter | undefined {
    return this.size > 0 ? this.#waiters[this.served] : undefined;
  }

  get claims(): Claim[] {
    return this.#waiters.slice(this.served).map(({ claim }) => claim);
  }

  /** One past the last job's slot number, or 0 if there is none. */
  get end(): number {
    return this.size > 0 ? this.#waiters.at(-1)!.claim.number + 1 : 0;
  }

  /** Whether each job is known to have come from its queue, and none from a feature's own place. */
  get isPlain(): boolean {
    return this.#waiters.every(({ claim }, index) => index < this.served || claim.isReleased === false);
  }

  add(claims: readonly Claim[]): void {
    const fetchedAt = performance.now();
    this.#waiters = this.#waiters.slice(this.served);
    this.served = 0;
    for (const claim of claims) this.#waiters.push({ claim, fetchedAt });
  }

  shift(): void {
    this.served++;
  }

  remove(isGone: (claim: Claim) => boolean): void {
    this.#waiters = this.#waiters.slice(this.served).filter(({ claim }) => !isGone(claim));
    this.served = 0;
  }
}
