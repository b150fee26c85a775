import { gather } from "../base/gather.js";
import type { Feature, Plugin, Worker } from "../job/feature.js";
import { isFinal, PUT_BACK, type Outcome } from "../job/outcome.js";
import type { Run } from "../job/run.js";
import { beginRuns, forgetState, saveCheckpoint, saveCheckpoints, type Start } from "../redis/iterable/state.js";
import { Iteration } from "./iteration.js";

/** How much work a crash can repeat, and how long a cancellation takes to be heard. */
const SAVE_MS = 500;

declare module "../job/definition.js" {
  interface Definition {
    readonly isIterable?: boolean;
  }
}

export const iterations: Feature = {
  effects(job, outcome, run) {
    if (!run?.definition?.isIterable) return undefined;
    // A dead job that is retried by hand goes on from where it was.
    if (isFinal(outcome) && outcome.kind !== "dead") return [forgetState(job.jid)];
    return run.iteration && [saveCheckpoint(run.iteration.checkpoint)];
  },

  start: (worker) => new Keeper(worker),
};

/** Keeps the cursors of one worker's iterable jobs in Redis, without ever making an item wait. */
class Keeper implements Plugin {
  readonly #begin = gather((starts: Start[]) => beginRuns(this.worker.client.connection, this.worker.identity, starts));
  readonly #running = new Set<Run>();

  constructor(private readonly worker: Worker) {
    worker.every("saving cursors", SAVE_MS, () => this.#save());
  }

  admit(run: Run): Promise<Outcome | undefined> | undefined {
    return run.definition?.isIterable ? this.#admit(run) : undefined;
  }

  async #admit(run: Run): Promise<Outcome | undefined> {
    const state = await this.#begin({ jid: run.jid, slot: run.claim!.slot });
    if (!state) return PUT_BACK;
    run.iteration = new Iteration(run, state, () => this.worker.phase === "quiet");
    this.#running.add(run);
    return undefined;
  }

  vacated(run: Run): void {
    if (run.iteration) this.#running.delete(run);
  }

  async #save(): Promise<void> {
    const iterations = [...this.#running].flatMap((run) => (run.hasEnded ? [] : run.iteration!));
    if (iterations.length === 0) return;
    const checkpoints = iterations.map(({ checkpoint }) => checkpoint);
    const cancelled = await saveCheckpoints(this.worker.client.connection, checkpoints);
    for (const [index, iteration] of iterations.entries()) if (cancelled[index]) iteration.cancel();
  }
}
