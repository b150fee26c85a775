/** Which recorded failures a workflow gets past when it runs again. A replay would otherwise only meet them anew. */

import { summarize } from "../base/thrown.js";
import { FatalJobError } from "../job/errors.js";
import type { Write } from "../redis/workflow/journal.js";
import { isValue, verdictEnding } from "../results/ending.js";
import { JobCancelledError } from "../results/errors.js";
import type { Contents } from "./contents.js";

export const FAILED_NOTE = ".failed";

const REPLACED = verdictEnding(
  new JobCancelledError("Its workflow was resumed, and dispatched another job in its place"),
);

interface FailedNote {
  /** The failures that the workflow caught and went on from. Its path depends on them, so they stay. */
  readonly handled: readonly string[];
  /** Only a person resumes a dead workflow, and only then is a dead child dispatched again. */
  readonly isDead: boolean;
}

/** The failures that one run of a workflow has been handed. */
export class Failures {
  readonly #sources = new Map<unknown, { key: string; isFinal: boolean }>();
  readonly #handled = new Set<string>();
  #fresh: string[] = [];

  /** `isFinal` says that a retry of the workflow cannot mend it. */
  delivered(key: string, error: Error, isFinal: boolean): Error {
    this.#sources.set(error, { key, isFinal });
    this.#fresh.push(key);
    return error;
  }

  /** The workflow has made another call, and so has got past the failures before it. */
  wentOn(): void {
    for (const key of this.#fresh) this.#handled.add(key);
    if (this.#fresh.length > 0) this.#fresh = [];
  }

  /** The workflow threw. Gives the error to fail it with, and whether a retry will make a failed call again. */
  blame(error: Error): { error: Error; redoesCall: boolean } {
    const causes = new Set<unknown>([error]);
    for (const cause of causes) {
      const source = this.#sources.get(cause);
      if (source) this.#handled.delete(source.key);
      if (cause instanceof Error) causes.add(cause.cause);
      if (cause instanceof AggregateError) for (const each of cause.errors) causes.add(each);
    }
    const isFinal = [...this.#sources.values()].some(({ key, isFinal }) => isFinal && !this.#handled.has(key));
    if (isFinal) return { error: asFatal(error), redoesCall: false };
    return { error, redoesCall: [...causes].some((cause) => this.#sources.has(cause)) };
  }

  note(isDead: boolean): string {
    return JSON.stringify({ handled: [...this.#handled], isDead } satisfies FailedNote);
  }
}

/** The writes that clear the way for a workflow whose last run failed. */
export function forgetting(journal: Contents): Write[] {
  const note = journal.note<FailedNote>(FAILED_NOTE);
  if (!note) return [];
  const handled = new Set(note.handled);
  const writes: Write[] = [];
  for (const [key, { kind, jid, isShared }] of journal.calls) {
    const ended = journal.endings.get(jid ?? key);
    if (!ended || handled.has(jid ?? key) || (isValue(ended.ending) && kind !== "timeout")) continue;
    if (jid === undefined || (isShared && note.isDead)) writes.push(["forget", key, "", ""]);
    else if (note.isDead) writes.push(["replace", jid, key, REPLACED]);
  }
  // A job that was attached to is no call. It is followed afresh.
  const called = new Set(Array.from(journal.calls, ([key, { jid }]) => jid ?? key));
  for (const [jid, { ending }] of note.isDead ? journal.endings : []) {
    if (!called.has(jid) && !handled.has(jid) && !isValue(ending)) writes.push(["forget", jid, "", ""]);
  }
  return [...writes, ["note", FAILED_NOTE, "", ""]];
}

/** The same error, but one that sends the workflow straight to the dead set. */
function asFatal(error: Error): Error {
  const fatal = new FatalJobError("", error.cause === undefined ? undefined : { cause: error.cause });
  return Object.assign(fatal, error, summarize(error));
}
