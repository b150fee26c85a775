import { isThenable } from "../base/awaitable.js";
import type { Payload } from "../wire/payload.js";
import type { Middleware } from "./config.js";

/**
 * Runs `last` inside the chain, and gives its value, or undefined if a middleware stopped the job.
 * A middleware need not return what `next` gives. One that does not even await it is waited for all the same, and
 * only one that has seen an error can swallow it.
 */
export async function runMiddleware(chain: readonly Middleware[], job: Payload, last: () => unknown): Promise<unknown> {
  let value: unknown;
  const enter = async (index: number): Promise<unknown> => {
    const middleware = chain[index];
    if (!middleware) return (value = await last());

    let rest: Rest | undefined;
    const result = middleware(job, () => (rest = new Rest(enter(index + 1))));
    const isAsync = isThenable(result);
    if (isAsync) await result;
    if (rest && !(isAsync && rest.isSeen)) await rest.ending;
    return value;
  };
  return enter(0);
}

/** The rest of the chain, as `next` gives it: a promise that knows whether anyone was there to see it end. */
class Rest implements Promise<unknown> {
  readonly [Symbol.toStringTag] = "Promise";
  isSeen = false;

  constructor(readonly ending: Promise<unknown>) {
    ending.catch(() => {});
  }

  // oxlint-disable-next-line unicorn/no-thenable
  then: Promise<unknown>["then"] = (onValue, onError) => this.#watched().then(onValue, onError);
  catch: Promise<unknown>["catch"] = (onError) => this.#watched().catch(onError);
  finally: Promise<unknown>["finally"] = (onEnd) => this.#watched().finally(onEnd);

  #watched(): Promise<unknown> {
    const see = (): void => void (this.isSeen = true);
    this.ending.then(see, see);
    return this.ending;
  }
}
