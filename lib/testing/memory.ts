import type { Backend, Push } from "../client/push.js";
import { expire, isLate } from "../expiry/expiry.js";
import { resumeInteraction } from "../interactions/tracking.js";
import type { Definition } from "../job/definition.js";
import { isFailed } from "../job/outcome.js";
import { Registry } from "../job/registry.js";
import type { Run } from "../job/run.js";
import { currentScope } from "../logging/scope.js";
import { JobDeletedError } from "../results/errors.js";
import { runHere } from "../server/run-here.js";
import type { Jid } from "../wire/values.js";
import { Clock } from "./clock.js";
import { MemoryIterations } from "./memory-iterations.js";
import { MemoryLocks } from "./memory-locks.js";
import { MemoryRuns } from "./memory-runs.js";

const MAX_GENERATIONS = 1_000;

/** Stands in for Redis and the workers. Jobs pass through the real encoder, decoder, middleware and log context. */
export class Memory implements Backend {
  /** The jobs that wait, oldest first. */
  readonly pushes = new Set<Push>();
  readonly runs: MemoryRuns;
  readonly iterations = new MemoryIterations();
  readonly #locks = new MemoryLocks((jid) => this.iterations.isCancelled(jid));
  readonly #registry = new Registry();
  readonly #clock = new Clock();
  readonly #generations = new Map<unknown, number>();
  #ran = 0;

  constructor(
    private readonly isInline: boolean,
    jobs: object = [],
  ) {
    this.#registry.add(jobs, "jobs");
    this.runs = new MemoryRuns(this, this.#clock);
  }

  async send(push: Push): Promise<Jid | null> {
    this.#countGeneration(push);
    const standIn = this.#locks.standInFor(push);
    this.runs.pushed(standIn ?? push);
    if (standIn) {
      push.standIn = standIn.jid;
      return null;
    }
    this.pushes.add(push);
    if (this.isInline) {
      // The pushes that are made together with this one still join its burst, and a line of jobs does not grow the stack.
      await Promise.resolve();
      const { run } = currentScope();
      const goOn = run && this.#clock.waiting(run);
      await this.#run(push).finally(goOn);
    }
    return push.jid;
  }

  /** Runs the waiting jobs that match, and those that they enqueue. Says how many ran. */
  async drain(matches: (push: Push) => boolean): Promise<number> {
    const before = this.#ran;
    for (const push of this.pushes) if (matches(push)) await this.#run(push);
    return this.#ran - before;
  }

  hurry(push: Push): void {
    // Its failure reaches whoever waits for it.
    this.#run(push).catch(() => {});
  }

  forget(push: Push): void {
    if (!this.pushes.delete(push)) return;
    this.#locks.release(push);
    this.runs.ended(push.jid, { kind: "dropped", error: new JobDeletedError(`${push.job.class} was cleared`) });
  }

  /** Scheduled jobs run at once here, so one that polls by enqueueing itself would hang the test beyond any timeout. */
  #countGeneration({ job }: Push): void {
    const generation = (this.#generations.get(job.parent_jid) ?? 0) + 1;
    if (generation > MAX_GENERATIONS) {
      throw new Error(
        `${job.class} is ${MAX_GENERATIONS} generations deep, and seems to be enqueued without end. In fake mode, call its code yourself and look at jobs().`,
      );
    }
    this.#generations.set(job.jid, generation);
  }

  async #run(push: Push): Promise<void> {
    const definition = originOf(push);
    if (!(definition?.perform ?? this.#registry.find(push.job)) || !this.pushes.delete(push)) return;
    this.#ran++;

    let started: Run | undefined;
    const admit = (run: Run): undefined => {
      this.#clock.started((started = run));
      this.runs.started(run);
      this.#locks.started(push);
      this.iterations.started(run);
    };
    const lendSlot = (run: Run): (() => void) => this.#clock.waiting(run);
    const outcome = await runHere(push.text, {
      registry: this.#registry,
      definition,
      admitters: [resumeInteraction, (run) => (isLate(run) ? expire(run) : undefined), admit],
      lendSlot,
    });
    this.#locks.ended(push, outcome);
    this.iterations.ended(push.jid, isFailed(outcome));
    this.runs.ended(push.jid, outcome);
    if (started) this.#clock.ended(started);
    // A dispatched job's failure belongs to its wait.
    if (isFailed(outcome) && !push.template.takesStandIn) throw outcome.error;
  }
}

export function originOf(push: Push): Definition | undefined {
  return push.template.origin as Definition | undefined;
}
