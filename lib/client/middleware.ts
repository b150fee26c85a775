import type { Payload } from "../wire/payload.js";
import type { Middleware } from "./config.js";

/**
 * Runs `last` inside the chain, and gives its value, or undefined if a middleware stopped the job.
 * A middleware need not return what `next` gives. One that does not even await it is waited for all the same.
 */
export async function runMiddleware(chain: readonly Middleware[], job: Payload, last: () => unknown): Promise<unknown> {
  let value: unknown;
  const enter = async (index: number): Promise<unknown> => {
    const middleware = chain[index];
    if (!middleware) return (value = await last());

    let inner: Promise<unknown> | undefined;
    let hasEnded = false;
    const end = (): void => void (hasEnded = true);
    await middleware(job, () => {
      inner = enter(index + 1);
      inner.then(end, end);
      return inner;
    });
    if (!hasEnded) await inner;
    return value;
  };
  return enter(0);
}
