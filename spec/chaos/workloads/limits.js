// Jobs under a concurrency of one for each key, and under a rate.
import { setTimeout as sleep } from "node:timers/promises";
import { defineJob } from "ts-sidekiq";
import { journaled, note } from "../journal.js";

const KEYS = 20;
const queue = "limits";

async function holdKey(key) {
  const from = Date.now();
  await sleep(3);
  note("held", { key, from });
}

export const Exclusive = defineJob("Limits::Exclusive", journaled(holdKey), {
  queue,
  limit: { concurrency: 1, key: (key) => key },
});
export const Paced = defineJob(
  "Limits::Paced",
  journaled(() => {}),
  { queue, limit: { rate: "500/s" } },
);

export const workload = {
  share: 2,
  queues: [queue],
  keeps: [/^ts-sidekiq:limit:(ticket|keepers|arrivals:)/],

  push({ count, random, track }) {
    for (let index = 0; index < count; index++)
      track(index % 2 ? Paced.performAsync() : Exclusive.performAsync(random.between(1, KEYS)));
  },

  async isSettled({ redis }) {
    return (await redis.client.exists("ts-sidekiq:limit:waiting")) === 0;
  },

  /** A worker that was given up for dead may go on running a job whose permit has passed to another. */
  verify({ journal, caught }) {
    const last = new Map();
    const runs = journal
      .filter(({ event, jid }) => event === "held" && !caught.has(jid))
      .toSorted((one, other) => one.from - other.from);
    return runs.flatMap((run) => {
      const before = last.get(run.key);
      last.set(run.key, run);
      return before && before.at > run.from ? [`${before.jid} and ${run.jid} ran at once under one key`] : [];
    });
  },
};
