import { toError } from "../base/thrown.js";
import { FatalJobError } from "../job/errors.js";
import { isFailed, PUT_BACK, type Outcome } from "../job/outcome.js";
import type { Run } from "../job/run.js";
import { currentScope, withScope, type Scope } from "../logging/scope.js";
import type { Effect } from "../redis/effects.js";
import { noteInJournal, park } from "../redis/workflow/leave.js";
import { crowdOf } from "../results/crowd.js";
import { JobCancelledError } from "../results/errors.js";
import { onAbort, waitInMemory } from "../results/wait.js";
import { editFields } from "../wire/edit.js";
import { Unrecorded } from "./conductor.js";
import { FAILED_NOTE } from "./failures.js";
import type { Journal } from "./journal.js";
import { Replay, type Keeper } from "./replay.js";
import { TIMERS_NOTE } from "./timers.js";

/** How long an idle workflow stays in memory: this, and more for each event, so that replays take a small share of its time. */
const LINGER_MS = 500;
const LINGER_MS_PER_EVENT = 2;

/** How many replays in a row may drop recorded calls for new ones. A deploy does it once. */
const MOST_DRIFTS = 3;

const LONGEST_PARKING_MS = 365 * 24 * 60 * 60 * 1000;

const PATIENCE_NOTE = ".patience";
const DRIFT_NOTE = ".drift";

/**
 * One stay of a workflow in a worker's memory, from its replay until it ends or leaves.
 *
 * - `running`: it holds its slot, or has lent it out while it is idle.
 * - `left`: it was idle for long enough, or its worker is stopping. Another stay will take it up.
 * - `done`, `stopped`: it returned; or it threw, was cancelled, or ran out of time.
 */
export class Stay implements Keeper {
  #state: "running" | "left" | "done" | "stopped" = "running";
  readonly #replay: Replay;
  #stirredAt = performance.now();
  #stirredBy: "ending" | "call" = "call";
  #hasRefusedStep = false;
  #takeBackSlot: (() => void) | undefined;
  #linger: NodeJS.Timeout | undefined;
  #stopWatching: (() => void)[] = [];
  #drift: string | undefined;
  #release: (error?: Error) => void = () => {};

  constructor(
    private readonly run: Run,
    private readonly journal: Journal,
  ) {
    this.#replay = new Replay(run, journal, this);
  }

  /** Runs the workflow's code. This settles when the workflow leaves, too, so that middleware around it unwinds. */
  perform(code: () => unknown): Promise<unknown> {
    const replay = this.#replay;
    this.journal.follow({
      heard: (key, ended) => replay.heard(key, ended),
      caughtUp: () => replay.lookAgain(),
      closed: () => this.#shutOut(),
    });
    this.#stopWatching = [onAbort(this.run.host.stopping, () => replay.lookAgain())];

    return new Promise((resolve, reject) => {
      this.#release = (error) => (error ? reject(error) : resolve(undefined));
      new Promise((settle) => settle(withScope(this.#scope(), code))).then(
        (value) => this.#finish("done") && resolve(value),
        (thrown: unknown) => this.#finish("stopped") && reject(replay.failures.blame(toError(thrown))),
      );
    });
  }

  /** What to write as the run meets this outcome. */
  effects(outcome: Outcome): Effect[] {
    const { jid } = this.run;
    const effects = [noteInJournal(jid, TIMERS_NOTE, this.#replay.timers.text)];
    if (isFailed(outcome))
      effects.push(noteInJournal(jid, FAILED_NOTE, this.#replay.failures.note(outcome.kind !== "retry")));
    if (this.#drift !== undefined) effects.push(noteInJournal(jid, DRIFT_NOTE, this.#drift));
    return effects;
  }

  /** The run's outcome is decided, perhaps from outside. A step that is running keeps the slot until it returns. */
  ended(): void {
    if (this.#state === "running") this.#close("stopped");
    void Promise.all(this.#replay.steps).then(() => this.#release());
  }

  stirred(by: "ending" | "call"): void {
    this.#stirredAt = performance.now();
    this.#stirredBy = by;
    this.#takeBackSlot?.();
    this.#takeBackSlot = undefined;
  }

  rested(): void {
    const replay = this.#replay;
    if (this.#hasRefusedStep && replay.steps.size === 0 && this.journal.isCaughtUp) return this.#leave(PUT_BACK);
    if (!replay.isIdle) return;
    const left = this.#lingerMs() - (performance.now() - this.#stirredAt);
    if (left <= 0) return this.#park();
    this.#takeBackSlot ??= crowdOf(this.run.host).stepAside(this.run);
    this.#linger ??= setTimeout(() => {
      this.#linger = undefined;
      replay.lookAgain();
    }, left);
  }

  interrupted(error: Error): void {
    if (this.#finish("stopped")) this.#release(error);
  }

  #scope(): Scope {
    const replay = this.#replay;
    const unrecorded = new Unrecorded();
    return {
      ...currentScope(),
      gate: (call, proceed) =>
        this.#ask(
          () => replay.push(call, proceed),
          () => proceed(call.template),
        ),
      waiter: (wait) =>
        this.#ask(
          () => replay.wait(wait),
          () => waitInMemory(wait),
        ),
      conductor: {
        step: (name, work) =>
          this.#ask(
            () => this.#step(name, work),
            () => unrecorded.step(name, work),
          ),
        sleep: (name, length) =>
          this.#ask(
            () => replay.sleep(name, length),
            () => unrecorded.sleep(name, length),
          ),
      },
    };
  }

  /** Code that a finished workflow left running is ordinary code. Code that a replay will reach again gets no answer. */
  #ask<T>(recorded: () => Promise<T>, ordinary: () => Promise<T>): Promise<T> {
    if (this.#state === "running") return recorded();
    if (this.#state === "done") return ordinary();
    this.#comeBack();
    return new Promise(() => {});
  }

  /** A worker that is stopping starts no step, which it might have to cut short. */
  #step(name: string, work: () => unknown): Promise<unknown> {
    if (!this.run.host.stopping.aborted) return this.#replay.step(name, work);
    this.#hasRefusedStep = true;
    this.#replay.lookAgain();
    return new Promise(() => {});
  }

  #lingerMs(): number {
    const { host } = this.run;
    if (host.stopping.aborted) return 0;
    const least = this.journal.note<number>(PATIENCE_NOTE) ?? 0;
    const usual = LINGER_MS + LINGER_MS_PER_EVENT * this.journal.cursor;
    if (this.#stirredBy === "call") {
      if (crowdOf(host).isFull) return least + usual - LINGER_MS;
      if (!this.#replay.awaitsJobs && this.#replay.timers.firstDueAt > Date.now() + usual) return least;
    }
    return least + usual;
  }

  #park(): void {
    const [before = 0, drifts = 0] = this.journal.note<number[]>(DRIFT_NOTE) ?? [];
    const { unmatched, timers } = this.#replay;
    const count = unmatched > before ? drifts + 1 : 0;
    this.#drift = JSON.stringify([unmatched, count % MOST_DRIFTS]);
    if (count >= MOST_DRIFTS) {
      const advice =
        "Take what varies, such as Date.now() or a random id, from this.step(), so that a replay gets the same.";
      return this.interrupted(
        new FatalJobError(`${this.run.payload.class} makes different calls in each replay. ${advice}`),
      );
    }
    const { jid, text } = this.run;
    const payload = editFields(text, { enqueued_at: undefined }).trimEnd();
    const dueAt = Math.min(timers.firstDueAt, Date.now() + LONGEST_PARKING_MS);
    this.#leave({ kind: "parked", move: park(jid, String(this.journal.cursor), payload, String(dueAt / 1000)) });
  }

  /** Back in its queue, a cancelled workflow is dropped, and one without a journal starts over. */
  #shutOut(): void {
    this.run.end(PUT_BACK);
    this.run.abort(new JobCancelledError(`${this.run.payload.class} was cancelled, or Redis has lost its journal`));
  }

  #leave(outcome: Outcome): void {
    this.#close("left");
    this.run.end(outcome);
  }

  /**
   * The workflow was not idle when it left, but busy with slow work of its own beside a wait, such as the loser of a
   * race. It is woken now, and its next stay is long enough for that work.
   */
  #comeBack(): void {
    if (this.#state !== "left") return;
    this.#state = "stopped";
    const patience = Math.ceil(2 * (performance.now() - this.#stirredAt));
    this.journal.write(["note", PATIENCE_NOTE, String(patience), ""]);
    this.journal.write(["forget", ".wake", "", ""]);
  }

  /** False if the stay was over already. */
  #finish(state: "done" | "stopped"): boolean {
    if (this.#state === "running") return (this.#close(state), true);
    this.#comeBack();
    return false;
  }

  #close(state: "left" | "done" | "stopped"): void {
    this.#state = state;
    this.#replay.end();
    this.journal.follow(undefined);
    this.#takeBackSlot?.();
    this.#takeBackSlot = undefined;
    clearTimeout(this.#linger);
    for (const stop of this.#stopWatching) stop();
  }
}
