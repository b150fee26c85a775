/** The two steps of stopping that keep jobs safe: letting the running ones end, and leaving nothing held in Redis. */

import { setTimeout as sleep } from "node:timers/promises";
import { logger } from "../logging/logger.js";
import { Deadline } from "./deadline.js";
import type { Engine } from "./engine.js";

/** The end of the shutdown timeout that is kept for aborted jobs to clean up, and for putting them back. */
const LAST_MOMENTS_MS = 500;
const RETRY_MS = 100;

/** Waits for the running jobs, and aborts those that are not going to end in time. */
export async function drain({ manager: { running }, settings: { timeoutMs } }: Engine): Promise<void> {
  const lastMoments = Math.min(LAST_MOMENTS_MS, timeoutMs / 4);
  const isIdle = (): boolean => running.size === 0;
  logger.info({ jobs: running.size }, "stopping");
  if (await new Deadline(timeoutMs - lastMoments).until(isIdle)) return;

  logger.warn({ jobs: running.size }, "out of time: aborting the running jobs and putting them back");
  for (const run of [...running].toReversed()) run.interrupt("The worker is shutting down, and the job will run again");
  await new Deadline(lastMoments / 2).until(isIdle);
}

/**
 * Writes the last outcomes, puts the other jobs back and leaves the fleet. If Redis is away, it goes on trying for
 * `leastMs`, and until the timeout if it has any job to answer for.
 */
export async function leaveFleet(engine: Engine, timeout: Deadline, leastMs: number): Promise<void> {
  const isEmptyHanded = engine.manager.claims().length === 0 && !engine.ledger.hasUnwritten;
  const isWorthWaiting = !(isEmptyHanded && engine.outage.isOn);
  const givenUp = new AbortController();
  const left = keepTrying(engine, givenUp.signal);

  // Counted in ticks, not in time, so that a handler that hogs the event loop cannot use it up.
  for (let ticks = leastMs / RETRY_MS; ticks > 0 || (isWorthWaiting && !timeout.hasPassed); ticks--)
    if (await new Deadline(RETRY_MS).wait(left)) return;
  givenUp.abort();
  logger.error("could not leave Redis in time; another worker will recover this one's jobs");
}

async function keepTrying(engine: Engine, givenUp: AbortSignal): Promise<void> {
  await engine.fetcher.stop();
  let isInDoubt = engine.fetcher.state === "joining";
  while (!givenUp.aborted && !(await tryToLeave(engine, isInDoubt))) {
    isInDoubt = true;
    await sleep(RETRY_MS);
  }
}

async function tryToLeave({ fetcher, manager, ledger, outage }: Engine, isInDoubt: boolean): Promise<boolean> {
  try {
    if (isInDoubt) await fetcher.join();
    manager.giveBack(manager.slots.takeOverdue());
    manager.letGo();
    return await ledger.close();
  } catch (thrown) {
    outage.failed(thrown, "stopping");
    return false;
  }
}
