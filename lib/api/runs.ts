import { cancelIteration, readProgress, type Progress } from "../redis/iterable/state.js";
import { readRuns } from "../redis/results/record.js";
import { isValue, valueOf } from "../results/ending.js";
import { statusOf, type RunStatus } from "../results/job-run.js";
import { storeOf } from "../results/store.js";
import { clientOf, connectionOf, type Source } from "./source.js";

export interface RunReport extends RunStatus {
  /** Its class. */
  readonly name: string | undefined;
  /** What it returned, once it is done. */
  readonly value?: unknown;
}

/** The jobs that were dispatched, and so keep a state and a result. */
export class Runs {
  readonly #source: Source;

  constructor(source: Source = {}) {
    this.#source = source;
  }

  async get(jid: string): Promise<RunReport | undefined> {
    const [record] = await readRuns(connectionOf(this.#source), [jid], true);
    if (!record) return undefined;
    const { name, ending } = record;
    return { name, ...statusOf(record, jid), ...(ending && isValue(ending) && { value: valueOf(ending) }) };
  }

  /** False if it had already ended. */
  cancel(jid: string): Promise<boolean> {
    return storeOf(clientOf(this.#source)).cancel(jid);
  }
}

export type Iteration = Progress;

/** How far iterable jobs have come, Ruby's and Node's. */
export class Iterations {
  readonly #source: Source;

  constructor(source: Source = {}) {
    this.#source = source;
  }

  /** Leaves out a job that is not iterable, has not started or has finished. */
  of(jids: readonly string[]): Promise<Map<string, Iteration>> {
    return readProgress(connectionOf(this.#source), jids);
  }

  async get(jid: string): Promise<Iteration | undefined> {
    return (await this.of([jid])).get(jid);
  }

  /** The job stops between two items, and runs no more. */
  async cancel(jid: string): Promise<void> {
    await cancelIteration(connectionOf(this.#source), jid);
  }
}
