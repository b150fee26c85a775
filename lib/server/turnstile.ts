import type { SlotRange } from "../redis/hand-back.js";

const [NEXT, OFFERED, PATIENCE] = [0, 1, 2];
const LEAST_PATIENCE_MS = 100;

/**
 * Lets the lease thread hand back the jobs that wait in a worker whose event loop is blocked. Jobs start in the order
 * of their slot numbers, and one number in shared memory says which is next. The worker moves it on to start a job,
 * and the thread moves it on to seize jobs, so no job is both started and handed back.
 */
export class Turnstile {
  readonly #cells: BigInt64Array;
  /** The thread's own: what it saw at its last look, and since when. */
  #seen: { next: bigint; since: number } | undefined;

  constructor(readonly memory = new SharedArrayBuffer(3 * BigInt64Array.BYTES_PER_ELEMENT)) {
    this.#cells = new BigInt64Array(memory);
  }

  /** Says whether the job in this slot may start. If not, it must be put back. */
  pass(slot: number): boolean {
    const number = BigInt(slot);
    const next = Atomics.load(this.#cells, NEXT);
    return next <= number && Atomics.compareExchange(this.#cells, NEXT, next, number + 1n) === next;
  }

  /** The jobs in the slots before `end` may be seized, if none of them starts for this long. */
  offer(end: number, patienceMs: number): void {
    Atomics.store(this.#cells, PATIENCE, BigInt(Math.ceil(Math.max(patienceMs, LEAST_PATIENCE_MS))));
    Atomics.store(this.#cells, OFFERED, BigInt(end));
  }

  /** For the thread to call at intervals. Gives slots whose jobs will now never start here. */
  seizeIfStalled(now: number): SlotRange | undefined {
    const next = Atomics.load(this.#cells, NEXT);
    const end = Atomics.load(this.#cells, OFFERED);
    if (next >= end) return (this.#seen = undefined);
    if (this.#seen?.next !== next) this.#seen = { next, since: now };
    if (now - this.#seen.since < Number(Atomics.load(this.#cells, PATIENCE))) return undefined;
    return Atomics.compareExchange(this.#cells, NEXT, next, end) === next ? [Number(next), Number(end)] : undefined;
  }
}
