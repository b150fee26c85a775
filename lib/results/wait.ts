import { inspect } from "node:util";
import { isDuration, LONGEST_TIMER, toMilliseconds, type Duration } from "../base/duration.js";
import { toError } from "../base/thrown.js";
import type { Client } from "../client/client.js";
import { currentScope } from "../logging/scope.js";
import type { Jid } from "../wire/values.js";
import { crowdOf } from "./crowd.js";
import { errorOf, isValue, valueOf } from "./ending.js";
import { WaitTimeoutError } from "./errors.js";
import { storeOf } from "./store.js";

const DEFAULT_TIMEOUT_MS = 60_000;

/** The kind of job that is awaited. */
export interface Subject {
  readonly client: Client;
  readonly name: string;
  readonly queue: string;
  readonly isRemote: boolean;
}

export interface Wait {
  readonly subject: Subject;
  readonly jids: readonly Jid[];
  readonly timeoutMs: number | undefined;
  readonly signal: AbortSignal | undefined;
}

/** Gives the jobs' values in order, or rejects at the first that has none. */
export type Waiter = (wait: Wait) => Promise<unknown[]>;

declare module "../logging/scope.js" {
  interface Scope {
    /** Takes over the waits made here. */
    readonly waiter?: Waiter;
  }
}

export function waitFor(wait: Wait): Promise<unknown[]> {
  if (wait.jids.length === 0) return Promise.resolve([]);
  return (currentScope().waiter ?? waitInMemory)(wait);
}

export function readTimeout(timeout: number | Duration | undefined): number | undefined {
  if (isDuration(timeout)) return toMilliseconds(timeout);
  if (timeout === undefined || (typeof timeout === "number" && timeout >= 0)) return timeout;
  throw new TypeError(
    `wait: the timeout is ${inspect(timeout)}. Pass milliseconds, or a duration such as "30s" or "5m".`,
  );
}

/** `open` holds the places of the jobs that have not ended. */
export function timedOut({ subject, jids: all }: Wait, open: Set<number>, timeoutMs: number): WaitTimeoutError {
  const jids = Array.from(open, (index) => all[index]!);
  const { client, name, queue, isRemote } = subject;
  const which = jids.length === 1 ? `${name} (${jids[0]}) has` : `${jids.length} ${name} jobs have`;
  const inRuby = " A Ruby worker reports a result only if it has loaded the file that `ts-sidekiq ruby` prints.";
  const advice =
    storeOf(client).advice ?? `Wait for longer, or check that a worker serves "${queue}".${isRemote ? inRuby : ""}`;
  return new WaitTimeoutError(`${which} not ended after ${timeoutMs / 1000} s, and may still run. ${advice}`, jids);
}

/** Inside a job, this lends out the job's slot, and ends when the job's signal aborts. */
export function waitInMemory(wait: Wait): Promise<unknown[]> {
  const { subject, jids, timeoutMs = DEFAULT_TIMEOUT_MS } = wait;
  const { run } = currentScope();
  const signals = [wait.signal, run?.signal].filter((signal) => signal !== undefined);

  return new Promise((resolve, reject) => {
    for (const signal of signals) signal.throwIfAborted();
    const values: unknown[] = Array.from(jids, () => undefined);
    const open = new Set(jids.keys());
    const undo: (() => void)[] = run ? [crowdOf(run.host).stepAside(run)] : [];
    const cleanUp = (): void => undo.splice(0).forEach((step) => step());
    const fail = (error: unknown): void => {
      cleanUp();
      reject(error as Error);
    };

    function heard(index: number, ending: Buffer | Error): void {
      try {
        if (ending instanceof Error) throw ending;
        if (!isValue(ending)) throw errorOf(ending, jids[index]);
        values[index] = valueOf(ending);
      } catch (thrown) {
        return fail(toError(thrown));
      }
      open.delete(index);
      if (open.size > 0) return;
      cleanUp();
      resolve(values);
    }

    const store = storeOf(subject.client);
    for (const [index, jid] of jids.entries()) undo.push(store.watch(jid, (ending) => heard(index, ending)));
    for (const signal of signals) undo.push(onAbort(signal, fail));
    const timeOut = (): void => fail(timedOut(wait, open, timeoutMs));
    const timer = setTimeout(timeOut, Math.min(timeoutMs, LONGEST_TIMER));
    undo.push(() => clearTimeout(timer));
    // Where a job's sleeps are skipped, a timeout that it names passes on the same clock.
    if (run && Number.isFinite(wait.timeoutMs)) void store.sleep?.(timeoutMs).then(timeOut);
  });
}

const abortListeners = new WeakMap<AbortSignal, Set<(reason: unknown) => void>>();

/** One listener on the signal serves all its waits: an EventTarget takes longer for each listener that it has. */
export function onAbort(signal: AbortSignal, listener: (reason: unknown) => void): () => void {
  let listeners = abortListeners.get(signal);
  if (!listeners) {
    abortListeners.set(signal, (listeners = new Set()));
    signal.addEventListener("abort", () => listeners!.forEach((each) => each(signal.reason)), { once: true });
  }
  listeners.add(listener);
  return () => void listeners.delete(listener);
}
