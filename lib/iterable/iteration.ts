import type { Run } from "../job/run.js";
import type { Checkpoint, Progress } from "../redis/iterable/state.js";
import { JobCancelledError } from "../results/errors.js";
import { decodeJson } from "../wire/decode.js";
import { encodeJson } from "../wire/encode.js";

const LONGEST_CURSOR = 64 * 1024;

declare module "../job/run.js" {
  interface Run {
    /** Given by the host as it admits an iterable job. One that gives none keeps no cursor. */
    iteration?: Iteration;
  }
}

/** How far one run of an iterable job has come. It touches no Redis. */
export class Iteration {
  total: number | undefined;
  cancellation: JobCancelledError | undefined;

  #cursor: string | undefined;
  #done: number;
  readonly #startedAt = performance.now();

  constructor(
    private readonly run: Run,
    private readonly before: Progress = { executions: 1, runtime: 0 },
    /** Whether the host wants the job to stop at the next item. */
    readonly mustYield: () => boolean = () => false,
  ) {
    this.#cursor = before.cursor;
    this.#done = before.done ?? 0;
    this.total = before.total;
    if (before.cancelledAt) this.cancel();
  }

  /** That of the last item that was finished. */
  get cursor(): unknown {
    return this.#cursor === undefined ? undefined : decodeJson(this.#cursor);
  }

  get progress(): Progress {
    const { executions, runtime } = this.before;
    return {
      executions,
      runtime: runtime + (performance.now() - this.#startedAt) / 1000,
      cursor: this.#cursor,
      done: this.#done,
      total: this.total,
    };
  }

  get checkpoint(): Checkpoint {
    return { jid: this.run.jid, ...this.progress };
  }

  /** Done before the item's work, so that no work is done that could not be recorded. */
  encode(cursor: unknown): string {
    const subject = `${this.run.payload.class} cannot save its cursor`;
    if (cursor === undefined || cursor === null) throw new TypeError(`${subject}, which is ${cursor}`);
    const text = encodeJson(cursor, subject);
    if (text.length > LONGEST_CURSOR) {
      throw new TypeError(`${subject}, which is over ${LONGEST_CURSOR} characters. Use a position, such as an id.`);
    }
    return text;
  }

  advance(encoded: string): void {
    this.#cursor = encoded;
    this.#done++;
  }

  cancel(): void {
    this.cancellation ??= new JobCancelledError(`${this.run.payload.class} was cancelled`);
    this.run.abort(this.cancellation);
  }
}
