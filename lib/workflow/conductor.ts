import { setImmediate as nextTurn } from "node:timers/promises";
import { LONGEST_TIMER } from "../base/duration.js";
import { toError } from "../base/thrown.js";
import { currentClient } from "../client/client.js";
import { currentScope, withScope } from "../logging/scope.js";
import { errorOf, isValue, thrownEnding, valueEnding, valueOf, verdictEnding } from "../results/ending.js";
import { storeOf } from "../results/store.js";
import { onAbort } from "../results/wait.js";

/** What carries out a workflow's steps and sleeps. */
export interface Conductor {
  step(name: string, work: () => unknown): Promise<unknown>;
  sleep(name: string, milliseconds: number): Promise<void>;
}

declare module "../logging/scope.js" {
  interface Scope {
    readonly conductor?: Conductor;
  }
}

/** Runs a step as ordinary job code, and gives how it ended. */
export async function endingOfStep(name: string, work: () => unknown): Promise<Buffer> {
  let value: unknown;
  try {
    value = await withScope({ ...currentScope(), conductor: undefined, gate: undefined, waiter: undefined }, work);
  } catch (thrown) {
    return thrownEnding(toError(thrown));
  }
  try {
    return valueEnding(value, `Cannot record the result of the step ${JSON.stringify(name)}`);
  } catch (error) {
    return verdictEnding(error as Error);
  }
}

/** For a workflow that has no journal: in the test modes, under `ts-sidekiq run`, and inside a step. */
export class Unrecorded implements Conductor {
  readonly #steps = new Set<Promise<Buffer>>();

  async step(name: string, work: () => unknown): Promise<unknown> {
    const step = endingOfStep(name, work);
    this.#steps.add(step);
    const ending = await step;
    this.#steps.delete(step);
    if (!isValue(ending)) throw errorOf(ending);
    return valueOf(ending);
  }

  async sleep(_name: string, milliseconds: number): Promise<void> {
    const { run } = currentScope();
    const store = storeOf(currentClient());
    if (!store.sleep) return sleepInMemory(milliseconds, run?.signal);

    // Where time is skipped, a step takes none of it, and so wins a race against a sleep.
    await nextTurn();
    await Promise.all(this.#steps);
    const takeBack = run?.host.lendSlot(run);
    await store.sleep(milliseconds).finally(takeBack);
  }
}

/** Node's own would add a listener to the signal for each sleep, and warn of a leak at the eleventh. */
function sleepInMemory(milliseconds: number, signal: AbortSignal | undefined): Promise<void> {
  let timer: NodeJS.Timeout | undefined;
  let stopListening: (() => void) | undefined;
  return new Promise<void>((resolve, reject) => {
    signal?.throwIfAborted();
    timer = setTimeout(resolve, Math.min(milliseconds, LONGEST_TIMER));
    stopListening = signal && onAbort(signal, reject);
  }).finally(() => {
    clearTimeout(timer);
    stopListening?.();
  });
}
