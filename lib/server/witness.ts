import type { Renewal } from "../redis/lease.js";

/**
 * Decides when a lapsed lease means a dead worker. Every lease lapses during an outage, so a lapse counts only once
 * this worker has itself been in touch with Redis, without a break, for long enough that the other could have come
 * back too.
 */
export class Witness {
  #inTouchSince = 0;
  #latest: Renewal | undefined;

  constructor(private readonly leaseMs: number) {}

  lostTouch(): void {
    this.#latest = undefined;
  }

  /** Gives the workers that are dead. */
  saw(renewal: Renewal): string[] {
    if (!this.#follows(renewal)) this.#inTouchSince = renewal.now;
    this.#latest = renewal;
    const inTouchMs = renewal.now - this.#inTouchSince;
    return renewal.lapsed.filter(([, leaseMs]) => inTouchMs >= (leaseMs * 2) / 3).map(([identity]) => identity);
  }

  #follows({ now, wasEndingAt = 0 }: Renewal): boolean {
    const latest = this.#latest;
    // A gap is a freeze of either side, or a jump of Redis's clock.
    if (!latest || Math.abs(now - latest.now) > this.leaseMs / 2) return false;
    // A Redis that has forgotten our last renewal, as after loading a snapshot, has forgotten everyone's.
    return latest.wasEndingAt === undefined || wasEndingAt >= latest.now + this.leaseMs;
  }
}
