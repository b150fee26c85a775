// Polls until a check passes, for state that announces nothing (prefer awaiting an event or a line).
//
//   await eventually(async () => assert.equal(await redis.client.zCard("retry"), 1));
//   const job = await eventually(() => redis.client.lIndex("queue:low", 0));
//
// A check fails by throwing, or by returning false, null or 0. Anything else is the result.
import { setTimeout as sleep } from "node:timers/promises";

/** How long helpers wait, in ms. Under mocha's timeout, so that theirs is the failure shown. */
export const PATIENCE = 30_000;

export async function eventually(check, { timeout = PATIENCE, interval = 20 } = {}) {
  const deadline = performance.now() + timeout;
  for (;;) {
    try {
      const value = await check();
      if (value !== false && value !== null && value !== 0) return value;
      throw new Error(`${check} gave ${value}`);
    } catch (cause) {
      if (performance.now() >= deadline) {
        throw new Error(`Still failing after ${timeout} ms: ${cause.message}`, { cause });
      }
    }
    await sleep(interval);
  }
}
