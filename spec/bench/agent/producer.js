// The commands of an agent that enqueues. Each works on the jobs numbered from `from` up to `to`.
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { now, timed } from "../timing.js";

const BULK_SIZE = 1000;

async function withCallers(callers, from, to, call) {
  let next = from;
  const caller = async () => {
    while (next < to) await call(next++);
  };
  await Promise.all(Array.from({ length: callers }, caller));
}

export function producerCommands(system, { callers, queues, payload, pauseMs }) {
  const within = system.within ?? ((action) => action());
  const argument = system.encode?.(payload) ?? payload;
  const msOf = async (action) => (await timed(action)).ms;

  return {
    push: (from, to) => msOf(() => within(() => withCallers(callers, from, to, system.push))),

    pushBulk: (from, to, dueAt) =>
      msOf(async () => {
        for (let start = from, batch = 0; start < to; start += BULK_SIZE, batch++) {
          const values = Array.from({ length: Math.min(BULK_SIZE, to - start) }, (_, i) => argument ?? start + i);
          await system.pushBulk(values, queues[batch % queues.length], dueAt);
        }
      }),

    async pushSpaced(from, to) {
      for (let i = from; i < to; i++) {
        await system.push(now());
        await sleep(pauseMs);
      }
    },

    async call(from, to) {
      const latencies = [];
      const echo = async (i) => latencies.push(await msOf(async () => assert.equal(await system.call(i), i)));
      return { ms: await msOf(() => withCallers(callers, from, to, echo)), latencies };
    },

    /** A flow's parts give 0, 1, 2 and so on, and it gives their sum. */
    flow: (parts) => msOf(async () => assert.equal(await system.call(parts), (parts * (parts - 1)) / 2)),
  };
}
