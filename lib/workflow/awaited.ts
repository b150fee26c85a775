import type { Contents, Ended } from "./contents.js";
import type { Turns } from "./turns.js";

type Taker = (ending: Buffer) => void;

/** The endings that a workflow's code waits for. Each is handed over in its turn. */
export class Awaited {
  readonly #takers = new Map<string, Set<Taker>>();

  constructor(
    private readonly journal: Contents,
    private readonly turns: Turns,
    /** Called just before the code gets an ending. */
    private readonly handing: () => void,
  ) {}

  get isEmpty(): boolean {
    return this.#takers.size === 0;
  }

  /** Gives the function that stops the waiting. */
  add(key: string, take: Taker): () => void {
    this.#takers.set(key, (this.#takers.get(key) ?? new Set()).add(take));
    const ended = this.journal.endings.get(key);
    if (ended) this.#offer(key, ended, take);
    else this.turns.schedule();
    return () => void this.#withdraw(key, take);
  }

  endingOf(key: string): Promise<Buffer> {
    return new Promise((resolve) => this.add(key, resolve));
  }

  heard(key: string, ended: Ended): void {
    for (const take of this.#takers.get(key) ?? []) this.#offer(key, ended, take);
  }

  /** Nothing that is waited for will settle. */
  abandon(): void {
    this.#takers.clear();
  }

  #offer(key: string, { order, ending }: Ended, take: Taker): void {
    this.turns.add(order, () => {
      if (!this.#withdraw(key, take)) return;
      this.handing();
      take(ending);
    });
  }

  #withdraw(key: string, take: Taker): boolean {
    const takers = this.#takers.get(key);
    if (!takers?.delete(take)) return false;
    if (takers.size === 0) this.#takers.delete(key);
    return true;
  }
}
