// Unique, debounced, expiring and iterable jobs, and a schedule of every second.
import { setTimeout as sleep } from "node:timers/promises";
import { cron, currentJob, defineJob, IterableJob } from "ts-sidekiq";
import { journaled, note } from "../journal.js";

const queue = "flow";
const KEYS = 25;
const ITEMS = 60;

async function sync(key) {
  note("holding", { key });
  await sleep(30);
}

export const Sync = defineJob("Flow::Sync", journaled(sync), { queue, unique: { for: "1h" }, expiresIn: "1h" });

export const Notify = defineJob(
  "Flow::Notify",
  journaled((key, version) => note("notified", { key, version })),
  { queue, debounce: { for: "300ms", key: (key) => key, maxWait: "2s" } },
);

export const Stale = defineJob("Flow::Stale", () => {}, { queue, expiresIn: "1ms" });

export class Walk extends IterableJob("Flow::Walk", { queue }) {
  *items(_, cursor = 0) {
    for (let item = cursor + 1; item <= ITEMS; item++) yield [item, item];
  }
  async eachIteration(item) {
    await sleep(30);
    note("item", { item });
  }
  onComplete() {
    note("end");
  }
}

const Tick = defineJob("Flow::Tick", () => note("tick", { tick: currentJob().payload.cron_tick }), { queue: "ticks" });
export const EverySecond = cron("* * * * * *", Tick);

let version = 0;

export const workload = {
  share: 2,
  queues: [queue, "ticks"],
  // A worker ticks until it has stopped, and one that thaws may note the start of a job that is over.
  keeps: [/^ts-sidekiq:(cron|debounce:|grace:)/, /^it-/, /^queue:ticks$/],

  push({ count, random, track }) {
    for (let index = 0; index < count; index++) {
      const [dice, key] = [random.fraction(), random.between(1, KEYS)];
      if (dice < 0.45) track(Sync.performAsync(key));
      else if (dice < 0.9) track(Notify.performAsync(key, ++version), { key, version });
      else if (dice < 0.97) track(Stale.performIn("1s"), { fate: "any" });
      else track(Walk.performAsync(), { isWalk: true });
    }
  },

  async verify({ pushes, journal, redis, dead, convicted, caught }) {
    const all = (event) => journal.filter((entry) => entry.event === event).toSorted((one, other) => one.at - other.at);
    const owed = pushes.filter(({ status, jid }) => status === "confirmed" && !convicted.has(jid));
    const leftovers = [...(await redis.client.keys("it-*")), ...(await redis.client.keys("ts-sidekiq:grace:*"))];
    const excused = (jid) => caught.has(jid) || dead.some((job) => job.jid === jid);
    return [
      ...overlaps(all("holding"), all("end"), convicted),
      ...unheard(owed, all("notified")),
      ...skippedItems(owed, all("item")),
      ...doubledTicks(all("tick")),
      ...leftovers.filter((key) => !excused(key.slice(-24))).map((key) => `${key} was left behind`),
    ];
  },
};

/** A unique job must have ended before the next with its key begins. */
function* overlaps(starts, ends, convicted) {
  const endedAt = new Map(ends.toReversed().map(({ jid, at }) => [jid, at]));
  const [holders, seen] = [new Map(), new Set(convicted)];
  for (const { jid, key, at } of starts) {
    if (seen.has(jid)) continue;
    seen.add(jid);
    if (holders.has(key) && !(endedAt.get(holders.get(key)) <= at))
      yield `${jid} began while ${holders.get(key)} had the lock`;
    holders.set(key, jid);
  }
}

/** The job of a debounced push must run with that push's arguments, or with later ones. */
function* unheard(pushes, runs) {
  const heard = new Map(runs.map(({ jid, version }) => [jid, version]));
  for (const { jid, version } of pushes)
    if (version && !(heard.get(jid) >= version)) yield `${jid} missed version ${version}`;
}

function* skippedItems(pushes, items) {
  const done = new Set(items.map(({ jid, item }) => `${jid} ${item}`));
  for (const { jid } of pushes.filter(({ isWalk }) => isWalk)) {
    for (let item = 1; item <= ITEMS; item++) if (!done.has(`${jid} ${item}`)) yield `${jid} skipped item ${item}`;
  }
}

function* doubledTicks(runs) {
  if (runs.length === 0) yield "the schedule never fired";
  const jids = new Map(runs.map(({ tick, jid }) => [tick, jid]));
  for (const { tick, jid } of runs) if (jids.get(tick) !== jid) yield `tick ${tick} had two jobs`;
}
