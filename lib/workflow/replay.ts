import { argumentsOf } from "../client/enqueue.js";
import type { Gate } from "../client/push.js";
import type { Run } from "../job/run.js";
import { errorOf, isMendable, isValue, valueOf } from "../results/ending.js";
import { onAbort, timedOut, type Wait } from "../results/wait.js";
import { encodeJson } from "../wire/encode.js";
import type { Jid } from "../wire/values.js";
import { Awaited } from "./awaited.js";
import { CallKeys } from "./call-keys.js";
import { Children } from "./children.js";
import { endingOfStep, type Conductor } from "./conductor.js";
import type { Call, Ended } from "./contents.js";
import { Failures } from "./failures.js";
import type { Journal } from "./journal.js";
import { Timers } from "./timers.js";
import { Turns } from "./turns.js";

const DEFAULT_TIMEOUT_MS = 30 * 24 * 60 * 60 * 1000;

/** The last thing to pass between a workflow's code and its replay: an ending that it got, or a call that it made. */
export type Stir = "ending" | Call["kind"];

/** What a replay tells whoever keeps the workflow in memory. */
export interface Keeper {
  stirred(by: Stir): void;
  /** The code has come to rest. */
  rested(): void;
  /** The workflow cannot go on, for a reason that is not its code's to catch. */
  interrupted(error: Error): void;
}

/** Answers a workflow's calls: from the journal where it has them, and otherwise by making and recording them. */
export class Replay implements Conductor {
  readonly failures = new Failures();
  readonly keys: CallKeys;
  readonly children: Children;
  readonly timers: Timers;
  /** The steps that are running. */
  readonly steps = new Set<Promise<unknown>>();

  readonly #turns: Turns;
  readonly #awaited: Awaited;

  constructor(
    private readonly run: Run,
    private readonly journal: Journal,
    private readonly keeper: Keeper,
  ) {
    this.keys = new CallKeys(run.payload.class, journal);
    this.children = new Children(journal, (error) => keeper.interrupted(error));
    this.timers = new Timers(journal);
    this.#turns = new Turns(() => keeper.rested());
    this.#awaited = new Awaited(journal, this.#turns, () => keeper.stirred("ending"));
  }

  /** Whether the workflow waits, and nothing that we know of but news from outside can make it go on. */
  get isIdle(): boolean {
    return !this.#awaited.isEmpty && this.steps.size === 0 && this.#turns.isQuiet && this.journal.isCaughtUp;
  }

  heard(key: string, ended: Ended): void {
    this.children.ended(key);
    this.#awaited.heard(key, ended);
  }

  lookAgain(): void {
    this.#turns.schedule();
  }

  /** Nothing that the workflow waits for settles from now on, so that no `catch` in it can mistake this for a failure. */
  end(): void {
    this.#awaited.abandon();
    this.timers.stop();
  }

  async step(name: string, work: () => unknown): Promise<unknown> {
    const key = this.#call("step", name);
    if (!this.journal.calls.has(key)) void this.#runStep(key, name, work);
    const ending = await this.#awaited.endingOf(key);
    if (isValue(ending)) return valueOf(ending);
    throw this.failures.delivered(key, errorOf(ending), !isMendable(ending));
  }

  /** Known by its place alone, since a length that is computed may differ in each replay. */
  async sleep(name: string, milliseconds: number): Promise<void> {
    const key = this.#call("sleep", "");
    this.timers.start(key, "sleep", name, milliseconds);
    await this.#awaited.endingOf(key);
    this.timers.cancel(key);
  }

  async push(...[{ client, template, args }, proceed]: Parameters<Gate>): Promise<Jid | null> {
    const { class: className, wrapped } = template.fields;
    const name = typeof wrapped === "string" ? wrapped : className;
    this.children.refuseOtherRedis(client.connection, name);
    const kind = template.takesStandIn ? "child" : "push";
    const key = this.#call(kind, name + encodeJson({ args: argumentsOf(args) }, `Cannot enqueue ${className}`));
    const call =
      this.journal.calls.get(key) ??
      (await this.#turns.holdFor(this.children.push(key, { kind, name, at: Date.now() }, template, proceed)));
    return call && (kind === "child" || !call.isShared) ? call.jid! : null;
  }

  wait(wait: Wait): Promise<unknown[]> {
    const { subject, jids, timeoutMs = DEFAULT_TIMEOUT_MS, signal } = wait;
    return new Promise((resolve, reject) => {
      this.children.refuseOtherRedis(subject.client.connection, subject.name);
      signal?.throwIfAborted();
      const timer = this.#call("timeout", jids[0]!);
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
        this.children.follow(jid);
        const take = (ending: Buffer): void => {
          if (!isValue(ending)) return fail(jid, errorOf(ending, jid));
          values[index] = valueOf(ending);
          if (open.delete(index) && open.size === 0) settle(() => resolve(values));
        };
        undo.push(this.#awaited.add(jid, take));
      }
      undo.push(this.#awaited.add(timer, () => fail(timer, timedOut(wait, open, timeoutMs))));
      if (signal) undo.push(onAbort(signal, (reason) => settle(() => reject(reason as Error))));
      if (!jids.every((jid) => this.journal.endings.has(jid))) {
        this.timers.start(timer, "timeout", subject.name, Math.min(timeoutMs, Number.MAX_SAFE_INTEGER));
      }
    });
  }

  /** Gives the call's key. */
  #call(kind: Call["kind"], identity: string): string {
    const key = this.keys.next(kind, identity);
    this.keeper.stirred(kind);
    this.failures.wentOn();
    return key;
  }

  async #runStep(key: string, name: string, work: () => unknown): Promise<void> {
    const call: Call = { kind: "step", name, at: Date.now() };
    const step = endingOfStep(name, work);
    this.steps.add(step);
    const ending = await step;
    this.steps.delete(step);
    // That is not the step's own failure.
    if (!isValue(ending) && this.run.signal.aborted) return this.keeper.interrupted(errorOf(ending));
    this.journal.write(["end", key, JSON.stringify(call), ending]);
  }
}
