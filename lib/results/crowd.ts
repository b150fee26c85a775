import { singleton } from "../base/singleton.js";
import type { Host, Run } from "../job/run.js";

/** How many jobs may wait in one worker before it takes no more of their kind. */
const ROOM = 1_000;

/** When no wait ends for this long, what they wait for may lie behind the jobs turned away, so the room grows. */
const STANDSTILL_MS = 1_000;

const crowds = singleton("crowds", () => new WeakMap<Host, Crowd>());

export function crowdOf(host: Host): Crowd {
  return crowds.get(host) ?? crowds.set(host, new Crowd()).get(host)!;
}

/** The jobs that wait for others in one worker. They hold no slot, so this is what bounds their number. */
export class Crowd {
  /** How many waits each has open. */
  readonly #runs = new Map<Run, number>();
  readonly #classes = new Map<string, number>();
  #room = ROOM;
  #movedAt = 0;

  get isFull(): boolean {
    return this.#runs.size >= this.#room;
  }

  /** Lends out the run's slot, until the function that this gives is called. */
  stepAside(run: Run): () => void {
    const wasFull = this.isFull;
    this.#count(run, 1);
    if (this.isFull && !wasFull) this.#movedAt = performance.now();
    const takeBack = run.host.lendSlot(run);
    return () => {
      this.#count(run, -1);
      this.#movedAt = performance.now();
      if (this.#runs.size < ROOM) this.#room = ROOM;
      takeBack();
    };
  }

  /** Whether a job that has not started should stay in its queue for now. */
  turnsAway(run: Run): boolean {
    if (!this.isFull || !this.#classes.has(run.payload.class)) return false;
    if (performance.now() - this.#movedAt < STANDSTILL_MS) return true;
    this.#room = this.#runs.size * 2;
    return false;
  }

  #count(run: Run, change: number): void {
    add(this.#runs, run, change);
    add(this.#classes, run.payload.class, change);
  }
}

function add<Key>(counts: Map<Key, number>, key: Key, change: number): void {
  const count = (counts.get(key) ?? 0) + change;
  if (count === 0) counts.delete(key);
  else counts.set(key, count);
}
