import { toError } from "../base/thrown.js";
import { isFailed, PUT_BACK, type Outcome } from "../job/outcome.js";
import type { Run } from "../job/run.js";
import { currentScope, withScope, type Scope } from "../logging/scope.js";
import type { Effect } from "../redis/effects.js";
import { noteInJournal } from "../redis/workflow/leave.js";
import { crowdOf } from "../results/crowd.js";
import { JobCancelledError } from "../results/errors.js";
import { onAbort, waitInMemory } from "../results/wait.js";
import { Unrecorded } from "./conductor.js";
import { FAILED_NOTE } from "./failures.js";
import type { Journal } from "./journal.js";
import { Parking } from "./parking.js";
import { Replay, type Keeper, type Stir } from "./replay.js";
import { TIMERS_NOTE } from "./timers.js";

/**
 * One stay of a workflow in a worker's memory, from its replay until it ends or leaves.
 *
 * - `running`: it holds its slot, or has lent it out while it is idle.
 * - `parked`: it was idle for long enough. Another stay will take it up.
 * - `done`: it returned.
 * - `stopped`: it threw, was cancelled, ran out of time, or went back to its queue.
 */
export class Stay implements Keeper {
  #state: "running" | "parked" | "done" | "stopped" = "running";
  readonly #replay: Replay;
  readonly #parking: Parking;
  #hasRefusedStep = false;
  /** While it is idle: takes its slot back, and starts its timeout anew. */
  #wake: (() => void) | undefined;
  #linger: NodeJS.Timeout | undefined;
  #stopWatching: (() => void) | undefined;
  #release: (error?: Error) => void = () => {};

  constructor(
    private readonly run: Run,
    private readonly journal: Journal,
  ) {
    this.#replay = new Replay(run, journal, this);
    this.#parking = new Parking(run, journal, this.#replay);
  }

  /** Runs the workflow's code. This settles when the workflow leaves, too, so that middleware around it unwinds. */
  perform(code: () => unknown): Promise<unknown> {
    const replay = this.#replay;
    this.journal.follow({
      heard: (key, ended) => replay.heard(key, ended),
      caughtUp: () => replay.lookAgain(),
      closed: () => this.#shutOut(),
    });
    this.#stopWatching = onAbort(this.run.host.stopping, () => replay.lookAgain());

    return new Promise((resolve, reject) => {
      this.#release = (error) => (error ? reject(error) : resolve(undefined));
      new Promise((settle) => settle(withScope(this.#scope(), code))).then(
        (value) => this.#finish("done") && resolve(value),
        (thrown: unknown) => this.#finish("stopped") && this.#threw(toError(thrown)),
      );
    });
  }

  /** What to write as the run meets this outcome. */
  effects(outcome: Outcome): Effect[] {
    const { jid } = this.run;
    const { timers, failures } = this.#replay;
    const effects = [noteInJournal(jid, TIMERS_NOTE, timers.text), ...this.#parking.effects];
    if (isFailed(outcome)) effects.push(noteInJournal(jid, FAILED_NOTE, failures.note(outcome.kind !== "retry")));
    return effects;
  }

  /** The run's outcome is decided, perhaps from outside. A step that is running keeps the slot until it returns. */
  ended(): void {
    if (this.#state === "running") this.#close("stopped");
    void Promise.all(this.#replay.steps).then(() => this.#release());
  }

  stirred(by: Stir): void {
    this.#parking.stirred(by);
    this.#stopIdling();
  }

  rested(): void {
    if (this.#state !== "running") return;
    const { isIdle, steps } = this.#replay;
    if (this.run.host.stopping.aborted) {
      // It is not parked: were it busy with work of its own, this process would be gone before it could recall it.
      const isHeldUp = this.#hasRefusedStep && steps.size === 0 && this.journal.isCaughtUp;
      if (isIdle || isHeldUp) this.run.end(PUT_BACK);
    } else if (isIdle) {
      const { lingerMs } = this.#parking;
      if (lingerMs > 0) this.#idleFor(lingerMs);
      else this.#park();
    }
  }

  interrupted(error: Error): void {
    if (this.#finish("stopped")) this.#release(error);
  }

  /** Code that a finished workflow left running is ordinary code. Code that a replay will reach again gets no answer. */
  #scope(): Scope {
    const replay = this.#replay;
    const either =
      <Args extends unknown[], T>(recorded: (...args: Args) => Promise<T>, ordinary: (...args: Args) => Promise<T>) =>
      (...args: Args): Promise<T> => {
        if (this.#state === "running") return recorded(...args);
        if (this.#state === "done") return ordinary(...args);
        this.#recall();
        return new Promise(() => {});
      };
    const unrecorded = new Unrecorded();
    return {
      ...currentScope(),
      gate: either(replay.push.bind(replay), ({ template }, proceed) => proceed(template)),
      waiter: either(replay.wait.bind(replay), waitInMemory),
      conductor: {
        step: either(this.#step.bind(this), unrecorded.step.bind(unrecorded)),
        sleep: either(replay.sleep.bind(replay), unrecorded.sleep.bind(unrecorded)),
      },
    };
  }

  /** A worker that is stopping starts no step, which it might have to cut short. */
  #step(name: string, work: () => unknown): Promise<unknown> {
    if (!this.run.host.stopping.aborted) return this.#replay.step(name, work);
    this.#hasRefusedStep = true;
    this.#replay.lookAgain();
    return new Promise(() => {});
  }

  /** The steps that run beside a failed call are seen out, since a retry would start them a second time. */
  #threw(thrown: Error): void {
    const { failures, steps } = this.#replay;
    const { error, redoesCall } = failures.blame(thrown);
    if (redoesCall) void Promise.all(steps).then(() => this.#release(error));
    else this.#release(error);
  }

  #idleFor(milliseconds: number): void {
    if (!this.#wake) {
      const undo = [this.run.suspendTimeout(), crowdOf(this.run.host).stepAside(this.run)];
      this.#wake = () => undo.forEach((step) => step());
    }
    this.#linger ??= setTimeout(() => {
      this.#linger = undefined;
      this.#replay.lookAgain();
    }, milliseconds);
  }

  #stopIdling(): void {
    this.#wake?.();
    this.#wake = undefined;
  }

  #park(): void {
    const outcome = this.#parking.leave();
    if (outcome instanceof Error) return this.interrupted(outcome);
    this.#close("parked");
    this.run.end(outcome);
  }

  /** Code that goes on after its workflow was parked shows that it was not idle. */
  #recall(): void {
    if (this.#state !== "parked") return;
    this.#state = "stopped";
    this.#parking.recall();
  }

  /** Back in its queue, a cancelled workflow is dropped, and one without a journal starts over. */
  #shutOut(): void {
    this.run.end(PUT_BACK);
    this.run.abort(new JobCancelledError(`${this.run.payload.class} was cancelled, or Redis has lost its journal`));
  }

  /** False if the stay was over already. */
  #finish(state: "done" | "stopped"): boolean {
    const wasRunning = this.#state === "running";
    if (wasRunning) this.#close(state);
    else this.#recall();
    return wasRunning;
  }

  #close(state: "parked" | "done" | "stopped"): void {
    this.#state = state;
    this.#replay.end();
    this.journal.follow(undefined);
    this.#stopIdling();
    clearTimeout(this.#linger);
    this.#stopWatching?.();
  }
}
