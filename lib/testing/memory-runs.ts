import type { Push } from "../client/push.js";
import type { Outcome } from "../job/outcome.js";
import type { Run } from "../job/run.js";
import { currentScope } from "../logging/scope.js";
import type { RunRecord } from "../redis/results/record.js";
import { conclusionOf } from "../results/conclusion.js";
import { JobCancelledError, notFound } from "../results/errors.js";
import { resultTtlOf } from "../results/mark.js";
import { progressSinks } from "../results/progress.js";
import type { RunStore } from "../results/store.js";
import type { Jid } from "../wire/values.js";
import type { Clock } from "./clock.js";

interface Entry {
  readonly push: Push;
  readonly listeners: Set<(ending: Buffer) => void>;
  record: RunRecord;
  run?: Run;
}

/** What the records need of the jobs that wait in memory. */
export interface Waiting {
  /** Runs the job now, if it waits and can run here. */
  hurry(push: Push): void;
  forget(push: Push): void;
}

/** The records of dispatched jobs, in the test modes. Results pass through the real encoder. */
export class MemoryRuns implements RunStore {
  readonly advice = "In a test mode a job waits for drain(), and a remoteJob needs a stand-in in the mode's jobs.";
  readonly #entries = new Map<Jid, Entry>();

  constructor(
    private readonly waiting: Waiting,
    private readonly clock: Clock,
  ) {}

  pushed(push: Push): void {
    if (resultTtlOf(push.job) === undefined || this.#entries.has(push.jid)) return;
    const record: RunRecord = { state: push.dueAt === undefined ? "queued" : "scheduled", dueAt: push.dueAt };
    this.#entries.set(push.jid, { push, listeners: new Set(), record });
  }

  started(run: Run): void {
    const entry = this.#entries.get(run.jid);
    if (!entry) return;
    Object.assign(entry, { run, record: { state: "running" } });
    progressSinks.set(run.host, (_, progress) => (entry.record = { ...entry.record, progress }));
  }

  ended(jid: Jid, outcome: Outcome): void {
    const entry = this.#entries.get(jid);
    if (!entry || entry.record.ending) return;
    // The test modes do not retry.
    const last: Outcome = outcome.kind === "retry" ? { ...outcome, kind: "dead" } : outcome;
    const conclusion = conclusionOf(entry.push.job, last, entry.run);
    if (!conclusion) return;
    entry.record = { progress: entry.record.progress, ...conclusion };
    for (const listener of entry.listeners) listener(conclusion.ending);
  }

  watch(jid: Jid, heard: (ending: Buffer | Error) => void): () => void {
    const entry = this.#entries.get(jid);
    const known = entry ? entry.record.ending : notFound(jid);
    if (known) queueMicrotask(() => heard(known));
    else entry!.listeners.add(heard);
    // `drain` is busy with the job that waits, and would never get to this one.
    if (!known && currentScope().run) queueMicrotask(() => this.waiting.hurry(entry!.push));
    return () => void entry?.listeners.delete(heard);
  }

  read(jid: Jid): Promise<RunRecord | undefined> {
    return Promise.resolve(this.#entries.get(jid)?.record);
  }

  async cancel(jid: Jid): Promise<boolean> {
    const entry = this.#entries.get(jid);
    if (!entry || entry.record.ending) return false;
    const { push, run } = entry;
    const outcome = { kind: "dropped", error: new JobCancelledError(`${push.job.class} was cancelled`) } as const;
    this.ended(jid, outcome);
    this.waiting.forget(push);
    run?.abandon(outcome);
    run?.abort(outcome.error);
    if (run?.definition?.isAlwaysRecorded) {
      for (const [child, { push: other }] of this.#entries) if (other.job.parent_jid === jid) await this.cancel(child);
    }
    return true;
  }

  sleep(milliseconds: number): Promise<void> {
    return this.clock.sleep(milliseconds);
  }
}
