import { Latch } from "../base/latch.js";
import type { Routine } from "../job/feature.js";

/** Runs `task` now and after each pause, one run at a time. The task may give the length of the next pause. */
export function startRoutine(
  pauseMs: number,
  task: () => Promise<number | void>,
  failed: (thrown: unknown) => void,
): Routine {
  const latch = new Latch();
  let isStopped = false;
  let isWanted = false;

  async function repeat(): Promise<void> {
    while (!isStopped) {
      isWanted = false;
      const pause = (await task().catch(failed)) ?? pauseMs;
      if (!isStopped && !isWanted && pause > 0) await latch.wait(pause);
    }
  }

  const done = repeat();
  return {
    wake() {
      isWanted = true;
      latch.wake();
    },
    stop() {
      isStopped = true;
      latch.wake();
      return done;
    },
  };
}
