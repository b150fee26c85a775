import { gather } from "../base/gather.js";
import type { Feature, Plugin, Worker } from "../job/feature.js";
import { PUT_BACK, type Outcome } from "../job/outcome.js";
import type { Run } from "../job/run.js";
import type { Effect } from "../redis/effects.js";
import { cancelRuns, readLastCancelled } from "../redis/results/cancel.js";
import { advanceAdopted, finishAdopted } from "../redis/results/on-demand.js";
import {
  advanceRecord,
  finishRecord,
  readRuns,
  recordProgress,
  rescheduleRecord,
  writeProgress,
} from "../redis/results/record.js";
import { startAsFetched, startRuns, undoStart } from "../redis/results/start.js";
import type { Jid } from "../wire/values.js";
import { conclusionOf } from "./conclusion.js";
import { crowdOf, type Crowd } from "./crowd.js";
import { CANCELLED } from "./ending.js";
import { JobCancelledError } from "./errors.js";
import { ON_DEMAND, resultTtlOf } from "./mark.js";
import { progressSinks } from "./progress.js";

/** How soon a running job hears that it was cancelled. */
const CHECK_MS = 200;

/** For this many checks after a dispatched job, the worker has Redis start such jobs as it fetches them. */
const SCREENING_CHECKS = 300;

/** How long a queue rests when its next job would only join those that wait. */
const CROWDED_MS = 20;

/** The last report of each run that has not been written yet. */
const unwritten = new WeakMap<Run, string>();

export const results: Feature = {
  effects(job, outcome, run) {
    const ttl = resultTtlOf(job, run);
    if (ttl === undefined) return undefined;
    const progress = run && unwritten.get(run);
    const effects: Effect[] = progress === undefined ? [] : [recordProgress(job.jid, progress)];

    const conclusion = conclusionOf(job, outcome, run);
    const advance = ttl === ON_DEMAND ? advanceAdopted : advanceRecord;
    if (conclusion && ttl === ON_DEMAND) effects.push(finishAdopted(job.jid, conclusion.state, conclusion.ending));
    else if (conclusion) effects.push(finishRecord(job.jid, conclusion.state, conclusion.ending, String(ttl)));
    else if (outcome.kind === "retry") effects.push(advance(job.jid, "retrying", String(outcome.dueAt / 1000)));
    // A job that parks itself is still under way.
    else if (outcome.kind !== "parked" || run?.startedAt === undefined) effects.push(advance(job.jid, "queued", ""));
    return effects;
  },

  rescheduled: (job, _from, to) =>
    resultTtlOf(job) === undefined ? undefined : [rescheduleRecord(job.jid, String(Math.max(to, Date.now()) / 1000))],

  handedBack: undoStart,

  start: (worker) => new Steward(worker),
};

/** Looks after the dispatched jobs in one worker: their start, their progress and their cancellation. */
class Steward implements Plugin {
  readonly #crowd: Crowd;
  readonly #start: (run: [jid: Jid, isOnDemand: boolean]) => Promise<boolean>;
  readonly #running = new Set<Run>();
  /** The last cancellation that all the running jobs have been held against. */
  #lastCancelled: string | null | undefined;
  #checksSinceLastJob = Infinity;

  constructor(private readonly worker: Worker) {
    this.#crowd = crowdOf(worker);
    this.#start = gather((runs) => startRuns(worker.client.connection, runs));
    progressSinks.set(worker, (run, progress) => void unwritten.set(run, progress));
    worker.every("checking on dispatched jobs", CHECK_MS, () => this.#check());
  }

  admit(run: Run): Outcome | Promise<Outcome | undefined> | undefined {
    if (this.#crowd.turnsAway(run)) {
      this.worker.restQueue(run.queue, CROWDED_MS);
      return PUT_BACK;
    }
    const ttl = resultTtlOf(run.payload, run);
    if (ttl === undefined) return undefined;

    this.#running.add(run);
    if (this.#checksSinceLastJob >= SCREENING_CHECKS) this.worker.screenWith(startAsFetched);
    this.#checksSinceLastJob = 0;
    if (!run.claim?.hasPassedScreen) return this.#ask(run, ttl === ON_DEMAND);
    // It may have been cancelled since it was fetched.
    return (this.#lastCancelled = undefined);
  }

  ended(run: Run): void {
    if (this.#running.size > 0) this.#running.delete(run);
  }

  async #ask(run: Run, isOnDemand: boolean): Promise<Outcome | undefined> {
    if (await this.#start([run.jid, isOnDemand])) return undefined;
    // Whoever cancelled a workflow may have died before they had reached all its children.
    if (run.definition?.isAlwaysRecorded) await cancelRuns(this.worker.client.connection, [run.jid], CANCELLED);
    return cancellation(run);
  }

  async #check(): Promise<void> {
    if (++this.#checksSinceLastJob === SCREENING_CHECKS) this.worker.screenWith(undefined);
    if (this.#running.size > 0) await Promise.all([this.#writeProgress(), this.#abortCancelled()]);
  }

  async #writeProgress(): Promise<void> {
    const reports = [...this.#running]
      .filter((run) => unwritten.has(run))
      .map((run) => ({ run, text: unwritten.get(run)! }));
    if (reports.length === 0) return;
    await writeProgress(
      this.worker.client.connection,
      reports.flatMap(({ run, text }) => [run.jid, text]),
    );
    for (const { run, text } of reports) if (unwritten.get(run) === text) unwritten.delete(run);
  }

  async #abortCancelled(): Promise<void> {
    const { connection } = this.worker.client;
    const lastCancelled = await readLastCancelled(connection);
    if (lastCancelled === null || lastCancelled === this.#lastCancelled) return;
    const runs = [...this.#running];
    this.#lastCancelled = lastCancelled;
    const records = await readRuns(
      connection,
      runs.map(({ jid }) => jid),
    ).catch((error: unknown) => {
      this.#lastCancelled = undefined;
      throw error;
    });
    for (const run of runs.filter((_, index) => records[index]?.state === "cancelled")) {
      const outcome = cancellation(run);
      run.end(outcome);
      run.abort(outcome.error);
    }
  }
}

function cancellation(run: Run): Extract<Outcome, { kind: "dropped" }> {
  if (run.startedAt === undefined) run.logger.info("cancelled");
  return { kind: "dropped", error: new JobCancelledError(`${run.payload.class} was cancelled`) };
}
