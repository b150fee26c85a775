import { LONGEST_TIMER } from "../base/duration.js";
import { pack } from "../results/pack.js";
import type { Call } from "./contents.js";
import type { Journal } from "./journal.js";

export const TIMERS_NOTE = ".timers";

export interface Timer extends Call {
  readonly dueAt: number;
}

/**
 * A workflow's sleeps and timeouts. One that fires is an event like any other. The rest are saved only as the
 * workflow leaves the worker, so after a crash a timer can run from the replay's start, and is never early.
 */
export class Timers {
  readonly #saved: Map<string, Timer>;
  readonly #open = new Map<string, { timer: Timer; handle: NodeJS.Timeout }>();

  constructor(private readonly journal: Journal) {
    this.#saved = new Map(Object.entries(journal.note<Record<string, Timer>>(TIMERS_NOTE) ?? {}));
  }

  get firstDueAt(): number {
    let first = Infinity;
    for (const { timer } of this.#open.values()) first = Math.min(first, timer.dueAt);
    return first;
  }

  /** For the journal's note. A replay that was cut short has not reached all the saved ones. */
  get text(): string {
    const timers = [...this.#saved, ...Array.from(this.#open, ([key, { timer }]) => [key, timer] as const)];
    return JSON.stringify(Object.fromEntries(timers.filter(([key]) => !this.journal.endings.has(key))));
  }

  start(key: string, kind: "sleep" | "timeout", name: string, milliseconds: number): void {
    if (this.journal.endings.has(key)) return;
    const at = Date.now();
    this.#arm(key, this.#saved.get(key) ?? { kind, name, at, dueAt: at + milliseconds });
  }

  cancel(key: string): void {
    clearTimeout(this.#open.get(key)?.handle);
    this.#open.delete(key);
    this.#saved.delete(key);
  }

  /** None fires from now on. */
  stop(): void {
    for (const { handle } of this.#open.values()) clearTimeout(handle);
  }

  #arm(key: string, timer: Timer): void {
    const fire = (): void => {
      if (Date.now() < timer.dueAt) this.#arm(key, timer);
      else this.journal.write(["end", key, JSON.stringify(timer), pack(undefined)]);
    };
    this.#open.set(key, {
      timer,
      handle: setTimeout(fire, Math.min(Math.max(timer.dueAt - Date.now(), 0), LONGEST_TIMER)),
    });
  }
}
