import { FatalJobError } from "../job/errors.js";
import { sha1 } from "../redis/script.js";
import type { Call, Contents } from "./contents.js";

const MOST_CALLS = 250_000;

/** Shorter than a digest, so that the two cannot be confused. */
const FIT_FOR_A_KEY = /^[!-~]{0,39}$/;

/**
 * Names the calls of one replay. A call is known by what it asks for and by how many like it came before, so that
 * code that has changed since gets no other call's result.
 */
export class CallKeys {
  readonly #counts = new Map<string, number>();
  #calls = 0;
  #matched = 0;

  constructor(
    private readonly workflow: string,
    private readonly journal: Contents,
  ) {}

  /** How many of the journal's steps and pushes the code has not asked for. */
  get unmatched(): number {
    let recorded = 0;
    for (const { kind } of this.journal.calls.values()) if (!isTimer(kind)) recorded++;
    return recorded - this.#matched;
  }

  next(kind: Call["kind"], identity: string): string {
    if (kind !== "timeout" && ++this.#calls > MOST_CALLS) {
      throw new FatalJobError(
        `${this.workflow} has made over ${MOST_CALLS} calls, the most for one workflow. Split the work among child workflows.`,
      );
    }
    const stem = `${kind}:${FIT_FOR_A_KEY.test(identity) ? identity : sha1(identity)}`;
    const count = (this.#counts.get(stem) ?? 0) + 1;
    this.#counts.set(stem, count);
    const key = `${stem}:${count}`;
    if (!isTimer(kind) && this.journal.calls.has(key)) this.#matched++;
    return key;
  }
}

function isTimer(kind: Call["kind"]): boolean {
  return kind === "sleep" || kind === "timeout";
}
