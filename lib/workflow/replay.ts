import { setTimeout as sleep } from "node:timers/promises";
import { argumentsOf } from "../client/enqueue.js";
import { PushError } from "../client/errors.js";
import type { Gate, PushHook, Template } from "../client/push.js";
import { FatalJobError } from "../job/errors.js";
import type { Run } from "../job/run.js";
import { sha1 } from "../redis/script.js";
import { guardCall, recordCall } from "../redis/workflow/calls.js";
import { errorOf, isValue, valueOf, verdictEnding } from "../results/ending.js";
import { notFound } from "../results/errors.js";
import { onAbort, timedOut, type Wait } from "../results/wait.js";
import { encodeJson } from "../wire/encode.js";
import type { Jid } from "../wire/values.js";
import { endingOfStep, type Conductor } from "./conductor.js";
import type { Call, Ended } from "./contents.js";
import { Failures } from "./failures.js";
import { RETRY_MS, type Journal } from "./journal.js";
import { Timers } from "./timers.js";
import { Turns } from "./turns.js";

export const MOST_CALLS = 250_000;
const DEFAULT_TIMEOUT_MS = 30 * 24 * 60 * 60 * 1000;

/** What a replay tells whoever keeps the workflow in memory. */
export interface Keeper {
  /** The workflow's code is about to go on, with an ending or with a call of its own. */
  stirred(by: "ending" | "call"): void;
  /** The code has come to rest. */
  rested(): void;
  /** A step failed after the run's signal aborted, which is not the step's own failure. */
  interrupted(error: Error): void;
}

/**
 * Answers a workflow's calls: from the journal where it has them, and otherwise by making and recording them.
 * A call is known by what it asks for and by how many like it came before, so that code that has changed since
 * gets no other call's result.
 */
export class Replay implements Conductor {
  readonly failures = new Failures();
  readonly timers: Timers;
  /** The steps that are running. */
  readonly steps = new Set<Promise<unknown>>();

  readonly #turns: Turns;
  readonly #counts = new Map<string, number>();
  readonly #awaited = new Map<string, Set<(ending: Buffer) => void>>();
  /** The jobs whose endings are on their way to the journal. */
  readonly #followed = new Set<Jid>();
  #calls = 0;
  #matched = 0;
  #isOver = false;

  constructor(
    private readonly run: Run,
    private readonly journal: Journal,
    private readonly keeper: Keeper,
  ) {
    this.timers = new Timers(journal);
    this.#turns = new Turns(() => this.#isOver || keeper.rested());
    for (const { kind, jid, isShared } of journal.calls.values()) {
      if (kind === "child" && !isShared && !journal.endings.has(jid!)) this.#followed.add(jid!);
    }
  }

  /** Whether the workflow waits, and only something from outside can make it go on. */
  get isIdle(): boolean {
    return this.#awaited.size > 0 && this.steps.size === 0 && this.#turns.isQuiet && this.journal.isCaughtUp;
  }

  get awaitsJobs(): boolean {
    return this.#followed.size > 0;
  }

  /** How many of the journal's steps and pushes the code has not asked for in this run. */
  get unmatched(): number {
    let recorded = 0;
    for (const { kind } of this.journal.calls.values()) if (kind !== "sleep" && kind !== "timeout") recorded++;
    return recorded - this.#matched;
  }

  heard(key: string, ended: Ended): void {
    this.#followed.delete(key);
    for (const take of this.#awaited.get(key) ?? []) this.#offer(key, ended, take);
  }

  lookAgain(): void {
    this.#turns.schedule();
  }

  /** Nothing that the workflow waits for settles from now on, so that no `catch` in it can mistake this for a failure. */
  end(): void {
    this.#isOver = true;
    this.timers.stop();
  }

  async step(name: string, work: () => unknown): Promise<unknown> {
    const key = this.#keyFor("step", name);
    if (this.journal.calls.has(key)) this.#matched++;
    else void this.#runStep(key, name, work);
    const ending = await new Promise<Buffer>((resolve) => this.#await(key, resolve));
    if (isValue(ending)) return valueOf(ending);
    const error = errorOf(ending);
    throw this.failures.delivered(key, error, error.name === "FatalJobError" || error.name === "ResultError");
  }

  /** Known by its place alone, since a length that is computed may differ in each replay. */
  async sleep(name: string, milliseconds: number): Promise<void> {
    const key = this.#keyFor("sleep", "");
    this.timers.start(key, "sleep", name, milliseconds);
    await new Promise((resolve) => this.#await(key, resolve));
    this.timers.cancel(key);
  }

  async push(...[{ client, template, args }, proceed]: Parameters<Gate>): Promise<Jid | null> {
    const { class: className, wrapped } = template.fields;
    const name = typeof wrapped === "string" ? wrapped : className;
    this.#refuseOtherRedis(client.connection, name);
    const kind = template.takesStandIn ? "child" : "push";
    const key = this.#keyFor(kind, name + encodeJson({ args: argumentsOf(args) }, `Cannot enqueue ${className}`));

    let call = this.journal.calls.get(key);
    if (call) this.#matched++;
    else call = await this.#turns.holdFor(this.#pushOnce(key, { kind, name, at: Date.now() }, template, proceed));
    if (kind === "child" && call && !call.isShared && !this.journal.endings.has(call.jid!))
      this.#followed.add(call.jid!);
    return call && (kind === "child" || !call.isShared) ? call.jid! : null;
  }

  wait(wait: Wait): Promise<unknown[]> {
    const { subject, jids, timeoutMs = DEFAULT_TIMEOUT_MS, signal } = wait;
    return new Promise((resolve, reject) => {
      this.#refuseOtherRedis(subject.client.connection, subject.name);
      signal?.throwIfAborted();
      const timer = this.#keyFor("timeout", jids[0]!);
      const values: unknown[] = Array.from(jids, () => undefined);
      const open = new Set(jids.keys());
      const undo = [() => this.timers.cancel(timer)];
      const settle = (action: () => void): void => {
        for (const step of undo) step();
        action();
      };
      const fail = (key: string, error: Error): void =>
        settle(() => reject(this.failures.delivered(key, error, key !== timer)));

      for (const [index, jid] of jids.entries()) {
        this.#follow(jid);
        const take = (ending: Buffer): void => {
          if (!isValue(ending)) return fail(jid, errorOf(ending, jid));
          values[index] = valueOf(ending);
          if (open.delete(index) && open.size === 0) settle(() => resolve(values));
        };
        undo.push(this.#await(jid, take));
      }
      undo.push(
        this.#await(timer, () =>
          fail(
            timer,
            timedOut(
              wait,
              Array.from(open, (index) => jids[index]!),
              timeoutMs,
            ),
          ),
        ),
      );
      if (signal) undo.push(onAbort(signal, (reason) => settle(() => reject(reason as Error))));
      if (!jids.every((jid) => this.journal.endings.has(jid))) {
        this.timers.start(timer, "timeout", subject.name, Math.min(timeoutMs, Number.MAX_SAFE_INTEGER));
      }
    });
  }

  #keyFor(kind: Call["kind"], identity: string): string {
    if (kind !== "timeout" && ++this.#calls > MOST_CALLS) {
      throw new FatalJobError(
        `${this.run.payload.class} has made over ${MOST_CALLS} calls, the most for one workflow. Split the work among child workflows.`,
      );
    }
    this.keeper.stirred("call");
    this.failures.wentOn();
    const stem = `${kind}:${/^[!-~]{0,39}$/.test(identity) ? identity : sha1(identity)}`;
    const count = (this.#counts.get(stem) ?? 0) + 1;
    this.#counts.set(stem, count);
    return `${stem}:${count}`;
  }

  /** Gives the function that stops the waiting. */
  #await(key: string, take: (ending: Buffer) => void): () => void {
    const takers = this.#awaited.get(key) ?? new Set();
    this.#awaited.set(key, takers.add(take));
    const ended = this.journal.endings.get(key);
    if (ended) this.#offer(key, ended, take);
    else this.#turns.schedule();
    return () => void this.#withdraw(key, take);
  }

  #offer(key: string, { order, ending }: Ended, take: (ending: Buffer) => void): void {
    this.#turns.add(order, () => {
      if (this.#isOver || !this.#withdraw(key, take)) return;
      this.keeper.stirred("ending");
      take(ending);
    });
  }

  #withdraw(key: string, take: (ending: Buffer) => void): boolean {
    const takers = this.#awaited.get(key);
    if (!takers?.delete(take)) return false;
    if (takers.size === 0) this.#awaited.delete(key);
    return true;
  }

  async #runStep(key: string, name: string, work: () => unknown): Promise<void> {
    const call: Call = { kind: "step", name, at: Date.now() };
    const step = endingOfStep(name, work);
    this.steps.add(step);
    const ending = await step;
    this.steps.delete(step);
    if (!isValue(ending) && this.run.signal.aborted) return this.keeper.interrupted(errorOf(ending));
    this.journal.write(["end", key, JSON.stringify(call), ending]);
  }

  /** The guard makes it safe to push again when Redis's answer is lost, which elsewhere it never is. */
  async #pushOnce(
    key: string,
    call: Call,
    template: Template,
    proceed: Parameters<Gate>[1],
  ): Promise<Call | undefined> {
    const workflow = this.run.jid;
    const tried = new Set<Jid>();
    const record: PushHook = ({ jid, commits }) => {
      tried.add(jid);
      commits.guards.unshift(guardCall(workflow, key, call.kind === "child" ? "awaited" : ""));
      commits.pushed.push(recordCall(workflow, key, JSON.stringify(call)));
      commits.stopped.push(recordCall(workflow, key, JSON.stringify({ ...call, isShared: true })));
    };
    for (;;) {
      try {
        const jid = await proceed({ ...template, hooks: [...(template.hooks ?? []), record], takesStandIn: true });
        return jid === null ? undefined : { ...call, jid, isShared: !tried.has(jid) };
      } catch (error) {
        if (!(error instanceof PushError)) throw error;
        this.journal.sync();
        await sleep(RETRY_MS);
        if (this.#isOver) return new Promise(() => {});
      }
    }
  }

  #follow(jid: Jid): void {
    if (this.journal.endings.has(jid)) return;
    this.journal.listen();
    if (this.#followed.has(jid)) return;
    this.#followed.add(jid);
    this.journal.write(["follow", jid, "", verdictEnding(notFound(jid))]);
  }

  #refuseOtherRedis(connection: unknown, name: string): void {
    if (connection === this.journal.connection) return;
    throw new FatalJobError(
      `${name} is on another Redis, where the workflow's journal cannot follow. Call it inside this.step().`,
    );
  }
}
