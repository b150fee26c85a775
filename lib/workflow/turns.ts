interface Turn {
  readonly order: number;
  readonly take: () => void;
}

/**
 * Hands a workflow its endings one at a time, the earliest recorded first, and lets its code come to rest after
 * each. A replay has all the endings at once, and this is why its races still go as they first did.
 */
export class Turns {
  /** A binary heap, by order. */
  readonly #heap: Turn[] = [];
  #holds = 0;
  #isScheduled = false;

  constructor(private readonly rested: () => void) {}

  get isQuiet(): boolean {
    return this.#heap.length === 0 && this.#holds === 0;
  }

  add(order: number, take: () => void): void {
    const heap = this.#heap;
    let index = heap.length;
    for (let parent; index > 0 && heap[(parent = (index - 1) >> 1)]!.order > order; index = parent)
      heap[index] = heap[parent]!;
    heap[index] = { order, take };
    this.schedule();
  }

  /** No turn is taken until the work is done, which in a replay takes no time. */
  async holdFor<T>(work: Promise<T>): Promise<T> {
    this.#holds++;
    try {
      return await work;
    } finally {
      this.#holds--;
      this.schedule();
    }
  }

  /** Takes the next turn, or says that there is none, once the workflow's code has come to rest. */
  schedule(): void {
    if (this.#isScheduled) return;
    this.#isScheduled = true;
    setImmediate(() => {
      this.#isScheduled = false;
      if (this.#holds > 0) return;
      if (this.isQuiet) return this.rested();
      this.#pop().take();
      this.schedule();
    });
  }

  #pop(): Turn {
    const heap = this.#heap;
    const [first, last] = [heap[0]!, heap.pop()!];
    let index = 0;
    for (let child; (child = 2 * index + 1) < heap.length; index = child) {
      if (child + 1 < heap.length && heap[child + 1]!.order < heap[child]!.order) child++;
      if (heap[child]!.order >= last.order) break;
      heap[index] = heap[child]!;
    }
    if (heap.length > 0) heap[index] = last;
    return first;
  }
}
