import { isThenable, type Awaitable } from "../base/awaitable.js";
import { toMilliseconds, type Duration } from "../base/duration.js";
import { didYouMean } from "../base/suggest.js";
import { toError } from "../base/thrown.js";
import { config } from "../client/config.js";
import { runMiddleware } from "../client/middleware.js";
import { JobTimeoutError, ShutdownError, UnknownJobError } from "../job/errors.js";
import type { Plugin } from "../job/feature.js";
import { PUT_BACK, type Outcome } from "../job/outcome.js";
import type { Registry } from "../job/registry.js";
import { Run, type Host } from "../job/run.js";
import { isLogging, log } from "../logging/logger.js";
import { withScope } from "../logging/scope.js";
import type { Decoded } from "../wire/payload.js";
import { notify } from "./report.js";
import { decideFailure } from "./retry.js";
import type { Seat } from "./roster.js";

/** Where executions take place, and who hears how they end. */
export interface Stage<Ticket> {
  readonly host: Host;
  readonly registry: Registry;
  readonly admitters: readonly NonNullable<Plugin["admit"]>[];
  /** An error while the job was being admitted. Gives an outcome if that is not the job's own failure. */
  excuse?(execution: Execution<Ticket>, error: Error): Outcome | undefined;
  /** The outcome is decided. Called once. */
  ended(execution: Execution<Ticket>, outcome: Outcome): void;
  /** The outcome is decided and the handler is out of the way. Called once. */
  vacated(execution: Execution<Ticket>): void;
}

/**
 * Takes one job through its stages: admit, perform, and decide the outcome. It touches no Redis.
 *
 * - `open`: being admitted, or in its handler.
 * - `deciding`: it has failed, and the retry policy is being asked.
 * - `ended`: the stage has its outcome. The handler may still be running, as after a timeout.
 */
export class Execution<Ticket = unknown> extends Run {
  /** Its place among the runs of its worker. */
  seat: Seat<Execution<Ticket>> | undefined;

  #state: "open" | "deciding" | "ended" = "open";
  #isOccupied = true;
  #isInterrupted = false;
  #timer: NodeJS.Timeout | undefined;

  constructor(
    private readonly stage: Stage<Ticket>,
    /** The stage's own record of this job. */
    readonly ticket: Ticket,
    decoded: Decoded,
    queue: string,
  ) {
    super(stage.host, decoded, queue, stage.registry.find(decoded.job));
  }

  get hasEnded(): boolean {
    return this.#state !== "open";
  }

  start(): void {
    this.#admit(0);
  }

  /** Asks the handler to stop. If it then throws, the job is put back instead of failing. */
  interrupt(why: string): void {
    this.#isInterrupted = true;
    this.abort(new ShutdownError(why));
  }

  suspendTimeout(): () => void {
    clearTimeout(this.#timer);
    return () => this.#startTimeout();
  }

  fail(error: Error): void {
    if (this.#isInterrupted) return this.end(PUT_BACK);
    if (this.hasEnded) return;
    this.#state = "deciding";
    clearTimeout(this.#timer);
    withScope(this.scope, () => {
      if (isLogging(this.scope, "info")) log(this.scope, "info", { elapsed: this.#elapsed, err: error }, "fail");
      notify(error, { during: "a job", job: this.payload });
      void decideFailure(this, error).then((outcome) => this.#conclude(outcome));
    });
  }

  end(outcome: Outcome): void {
    if (this.hasEnded) return;
    clearTimeout(this.#timer);
    if (this.startedAt !== undefined && isLogging(this.scope, "info"))
      log(this.scope, "info", { elapsed: this.#elapsed }, outcome.kind);
    this.#conclude(outcome);
  }

  abandon(outcome: Outcome): void {
    this.isPerforming = false;
    this.end(outcome);
    this.#vacate();
  }

  #admit(from: number): void {
    const { admitters } = this.stage;
    try {
      for (let index = from; index < admitters.length; index++) {
        const verdict = admitters[index]!(this);
        if (verdict === undefined) continue;
        if (!isThenable(verdict)) return this.abandon(verdict);
        return void verdict.then(
          (outcome) => (outcome || this.hasEnded ? this.abandon(outcome ?? PUT_BACK) : this.#admit(index + 1)),
          (thrown: unknown) => this.#refuse(toError(thrown)),
        );
      }
    } catch (thrown) {
      return this.#refuse(toError(thrown));
    }
    withScope(this.scope, () => this.#perform());
  }

  #refuse(error: Error): void {
    const outcome = this.stage.excuse?.(this, error);
    if (outcome) this.end(outcome);
    this.#threw(error);
  }

  #perform(): void {
    this.startedAt = performance.now();
    this.isPerforming = true;
    if (isLogging(this.scope, "info")) log(this.scope, "info", {}, "start");
    this.#startTimeout();

    let result: Awaitable<unknown>;
    try {
      const chain = config.serverMiddleware;
      result = chain?.length ? runMiddleware(chain, this.payload, () => this.#callHandler()) : this.#callHandler();
      if (isThenable(result)) {
        return void result.then(
          (value) => this.abandon({ kind: "done", value }),
          (thrown: unknown) => this.#threw(toError(thrown)),
        );
      }
    } catch (thrown) {
      return this.#threw(toError(thrown));
    }
    this.abandon({ kind: "done", value: result });
  }

  #callHandler(): unknown {
    if (this.definition?.perform) return this.definition.perform(this.payload.args, this);
    const name = String(this.scope.labels?.class);
    const advice = didYouMean(name, this.stage.registry.names) || " Export it from a module that the worker loads.";
    throw new UnknownJobError(`This worker has no job named ${JSON.stringify(name)}.${advice}`);
  }

  #startTimeout(): void {
    const timeout = this.definition?.options.timeout;
    if (timeout === undefined || this.hasEnded) return;
    this.#timer = setTimeout(() => this.#timeOut(timeout), toMilliseconds(timeout));
  }

  #timeOut(timeout: Duration): void {
    const error = new JobTimeoutError(`${this.payload.class} ran for longer than its timeout of ${timeout}`);
    this.fail(error);
    this.abort(error);
  }

  #threw(error: Error): void {
    this.isPerforming = false;
    this.fail(error);
    this.#vacate();
  }

  #conclude(outcome: Outcome): void {
    this.#state = "ended";
    this.stage.ended(this, outcome);
    if (this.endListeners) for (const listener of this.endListeners) listener(outcome);
    if (!this.#isOccupied) this.stage.vacated(this);
  }

  #vacate(): void {
    if (!this.#isOccupied) return;
    this.#isOccupied = false;
    if (this.#state === "ended") this.stage.vacated(this);
  }

  /** Seconds, to the millisecond. */
  get #elapsed(): number {
    return this.startedAt === undefined ? 0 : Math.round(performance.now() - this.startedAt) / 1000;
  }
}
