// The workers, each behind a proxy of its own, and the record of which jobs a fault caught in flight.
import { setTimeout as sleep } from "node:timers/promises";
import { isAlive } from "../faults/fleet.js";
import { eventually } from "../support/eventually.js";
import { startProxy } from "../support/proxy.js";
import { spawnCli } from "../support/worker.js";

export const LIVENESS_MS = 3_000;
const RESPAWN_MS = 200;

/** Long enough for a request that was already on its way to reach Redis, and far short of a recovery. */
const SETTLE_MS = 300;

export class Fleet {
  /** Each has a `proxy`, and the `process` that is running behind it now. */
  members = [];
  /** Every worker process there has been. */
  processes = [];
  /** For each jid, how many faults caught it in flight. Each of them excuses one repeat. */
  caught = new Map();
  /** When each outage that outlasted the leases ended, at the earliest. */
  outagesEndedAt = [];
  #redis;
  #loops = [];
  #isStopping = false;

  constructor(redis) {
    this.#redis = redis;
  }

  async start(count, args, env) {
    for (let index = 0; index < count; index++) {
      const member = { proxy: await startProxy(this.#redis) };
      this.members.push(member);
      this.#loops.push(this.#keepRunning(member, [...args, "--liveness", `${LIVENESS_MS}ms`], env));
    }
    await eventually(() => this.isWhole());
  }

  /** Whether the workers that hold leases are just those that are running. */
  async isWhole() {
    const holders = (await this.#identities()).map(pidOf);
    // One that has just been killed still has its lease, and is a member until it is replaced.
    const isHolding = ({ process: { pid } }) => holders.includes(pid) && isAlive(pid);
    return holders.length === this.members.length && this.members.every(isHolding);
  }

  /** The jids in the hands of every worker, or of one process. */
  async held(pid) {
    const identities = (await this.#identities()).filter((identity) => pid === undefined || pidOf(identity) === pid);
    const hashes = await Promise.all(identities.map((id) => this.#redis.client.hGetAll(`ts-sidekiq:in-flight:${id}`)));
    return hashes.flatMap(Object.entries).flatMap(([slot, text]) => (slot === "turn" ? [] : JSON.parse(text).jid));
  }

  /** Called once a process can no longer reach Redis. */
  async catchInFlight({ pid }) {
    await sleep(SETTLE_MS);
    const { jids } = await eventually(async () => ({ jids: await this.held(pid) }));
    for (const jid of jids) this.caught.set(jid, (this.caught.get(jid) ?? 0) + 1);
  }

  async stop() {
    this.#isStopping = true;
    await Promise.all(this.members.map(({ process }) => process.stop()));
    await Promise.all(this.#loops);
  }

  async #keepRunning(member, args, env) {
    while (!this.#isStopping) {
      member.process = spawnCli(member.proxy, args, { env });
      this.processes.push(member.process);
      await member.process.waitForExit({ timeout: 2 ** 31 - 1 });
      await this.catchInFlight(member.process);
      await sleep(RESPAWN_MS);
    }
  }

  #identities() {
    return this.#redis.client.zRange("ts-sidekiq:leases", 0, -1);
  }
}

function pidOf(identity) {
  return Number(identity.split(":").at(-2));
}
