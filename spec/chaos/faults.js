// The faults, in two lanes that run side by side, so that a worker can die while Redis is away.
// Only those that cut a worker off for good or for long excuse a repeat. A Redis restart or a lost reply excuses none.
import { setTimeout as sleep } from "node:timers/promises";
import { LIVENESS_MS } from "./fleet.js";

const STRAGGLE_MS = 400;

const aroundLiveness = (random) => random.between(LIVENESS_MS / 2, LIVENESS_MS * 1.6);

export const WORKER_FAULTS = {
  kill: ({ member }) => member.process.kill(),
  restart: ({ member }) => member.process.stop(),

  async freeze({ member: { process }, fleet, random }) {
    process.signal("SIGSTOP");
    await Promise.all([fleet.catchInFlight(process), sleep(aroundLiveness(random))]);
    process.signal("SIGCONT");
  },

  async partition({ member: { proxy, process }, fleet, random }) {
    proxy.swallow();
    await Promise.all([fleet.catchInFlight(process), sleep(aroundLiveness(random))]);
    proxy.heal();
  },
};

export const NETWORK_FAULTS = {
  // The first outage outlasts every lease, and one worker is slow to get back, so the others must wait for it.
  async "Redis restart"({ redis, fleet, member: { proxy }, round }) {
    await redis.kill();
    const outageMs = [LIVENESS_MS * 1.2, 0, 500][round % 3];
    await sleep(outageMs);
    if (outageMs > LIVENESS_MS) fleet.outagesEndedAt.push(Date.now());
    proxy.delay(STRAGGLE_MS);
    await redis.restart();
    await sleep(LIVENESS_MS / 3);
    proxy.delay(0);
  },

  async "Redis freeze"({ redis, random }) {
    redis.process.signal("SIGSTOP");
    await sleep(aroundLiveness(random));
    redis.process.signal("SIGCONT");
  },

  async "dropped replies"({ proxies, random }) {
    for (const proxy of proxies) void proxy.dropNextReply(/in-flight|LPUSH/, { cut: random.fraction() < 0.5 });
    await sleep(500);
  },

  async "delayed replies"({ proxies, random }) {
    for (const proxy of proxies) proxy.delay(random.between(5, 100));
    await sleep(1_000);
    for (const proxy of proxies) proxy.delay(0);
  },

  "cut connections"({ proxies }) {
    for (const proxy of proxies) proxy.cut();
  },
};

/** Inflicts each fault in a shuffled order, over and over and at least once, and counts them in `tally`. */
export async function inflict(faults, { random, isOver, tally, ...world }) {
  do {
    for (const name of random.shuffle(Object.keys(faults))) {
      await sleep(random.between(200, 2_500));
      const round = tally[name] ?? 0;
      tally[name] = round + 1;
      await faults[name]({ ...world, random, round, member: random.pick(world.fleet.members) });
    }
  } while (!isOver());
}
