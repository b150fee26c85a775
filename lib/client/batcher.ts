import { withoutScope } from "../logging/scope.js";
import type { Connection } from "../redis/connection.js";
import { RedisError } from "../redis/errors.js";
import { pushEntries, type Entry, type PushAnswer } from "../redis/push.js";
import type { Jid } from "../wire/values.js";
import { PushError } from "./errors.js";
import type { Backend, Push } from "./push.js";

/** Small enough that neither Redis nor the event loop stalls on one batch. */
export const BATCH_SIZE = 1_000;
export const BATCH_CHARACTERS = 2 * 1024 * 1024;

interface Waiting {
  readonly push: Push;
  readonly resolve: (jid: Jid | null) => void;
  readonly reject: (error: PushError) => void;
}

/** Sends the pushes of one tick together and in order. At most two batches are out at once, and the rest wait here. */
export class Batcher implements Backend {
  #waiting: Waiting[] = [];
  #next = 0;
  #unanswered = 0;
  #isScheduled = false;
  #idlers: (() => void)[] = [];

  constructor(readonly connection: Connection) {}

  send(push: Push): Promise<Jid | null> {
    return new Promise((resolve, reject) => {
      this.#waiting.push({ push, resolve, reject });
      this.#schedule();
    });
  }

  sendBatch(name: string, entries: readonly Entry[]): Promise<(Jid | Error)[]> | undefined {
    if (this.#waiting.length > 0 || this.#unanswered > BATCH_SIZE) return undefined;
    this.#unanswered += entries.length;
    return new Promise((resolve) => {
      const answers: (Jid | Error)[] = [];
      pushEntries(this.connection, entries, (index, answer) => {
        const { jid } = entries[index]!;
        this.#answered(answer);
        answers.push(
          answer instanceof RedisError ? new PushError({ class: name, jid }, answer, answer.mayHaveRun) : jid,
        );
        if (answers.length === entries.length) resolve(answers);
      });
    });
  }

  /** Resolves when every push so far has its answer. */
  async idle(): Promise<void> {
    if (this.#unanswered > 0 || this.#waiting.length > 0)
      await new Promise<void>((resolve) => this.#idlers.push(resolve));
  }

  #schedule(): void {
    if (this.#isScheduled) return;
    this.#isScheduled = true;
    process.nextTick(withoutScope, this.#flush);
  }

  readonly #flush = (): void => {
    this.#isScheduled = false;
    while (this.#next < this.#waiting.length && this.#unanswered <= BATCH_SIZE) {
      const batch = this.#takeBatch();
      this.#unanswered += batch.length;
      pushEntries(
        this.connection,
        batch.map(({ push }) => push),
        (index, answer) => this.#answer(batch[index]!, answer),
      );
    }
    if (this.#unanswered === 0) for (const resolve of this.#idlers.splice(0)) resolve();
  };

  #takeBatch(): Waiting[] {
    const start = this.#next;
    const end = Math.min(start + BATCH_SIZE, this.#waiting.length);
    for (let characters = 0; this.#next < end && characters < BATCH_CHARACTERS; this.#next++) {
      characters += this.#waiting[this.#next]!.push.text.length;
    }
    const batch = this.#waiting.slice(start, this.#next);
    if (this.#next * 2 >= this.#waiting.length) [this.#waiting, this.#next] = [this.#waiting.slice(this.#next), 0];
    return batch;
  }

  #answer({ push, resolve, reject }: Waiting, answer: PushAnswer): void {
    if (answer === true) {
      resolve(push.jid);
    } else if (answer instanceof RedisError) {
      reject(new PushError(push.job, answer, answer.mayHaveRun));
    } else {
      push.standIn = answer;
      resolve(null);
    }
    this.#answered(answer);
  }

  #answered(answer: PushAnswer): void {
    this.#unanswered--;
    if (answer instanceof RedisError && answer.fault !== "refused") this.#giveUp(answer);
    if (this.#waiting.length > 0 || this.#idlers.length > 0) this.#schedule();
  }

  /** The pushes still in line would each wait out a deadline of their own. */
  #giveUp(cause: RedisError): void {
    for (const { push, reject } of this.#waiting.slice(this.#next)) reject(new PushError(push.job, cause, false));
    [this.#waiting, this.#next] = [[], 0];
  }
}
