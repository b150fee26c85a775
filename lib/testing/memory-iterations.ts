import type { IterationStore } from "../iterable/iterable-job.js";
import { Iteration } from "../iterable/iteration.js";
import type { Run } from "../job/run.js";
import type { Progress } from "../redis/iterable/state.js";
import type { Jid } from "../wire/values.js";

/** The progress and cancellation of iterable jobs, in the test modes. */
export class MemoryIterations implements IterationStore {
  readonly #iterations = new Map<Jid, Iteration>();
  readonly #cancelled = new Map<Jid, Date>();

  isCancelled(jid: Jid): boolean {
    return this.#cancelled.has(jid);
  }

  started(run: Run): void {
    if (!run.definition?.isIterable) return;
    run.iteration = new Iteration(run, { executions: 1, runtime: 0, cancelledAt: this.#cancelled.get(run.jid) });
    this.#iterations.set(run.jid, run.iteration);
  }

  /** As in Redis, a job that has failed keeps its state. */
  ended(jid: Jid, hasFailed: boolean): void {
    if (!hasFailed) for (const states of [this.#iterations, this.#cancelled]) states.delete(jid);
  }

  async read(jid: Jid): Promise<Progress | undefined> {
    const cancelledAt = this.#cancelled.get(jid);
    const progress = this.#iterations.get(jid)?.progress;
    return cancelledAt ? { executions: 0, runtime: 0, ...progress, cancelledAt } : progress;
  }

  async cancel(jid: Jid): Promise<void> {
    if (!this.#cancelled.has(jid)) this.#cancelled.set(jid, new Date());
    this.#iterations.get(jid)?.cancel();
  }
}
