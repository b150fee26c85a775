/**
 * Asks the sentinels where the primary is. node-redis has a Sentinel client, but it sends unanswered commands again
 * after a failover, which would push a job twice.
 */

import { bareDriver } from "./bare-driver.js";
import { RedisError } from "./errors.js";
import { Link } from "./link.js";
import type { Address, SentinelOptions, Settings } from "./settings.js";

type Node = SentinelOptions["nodes"][number];

/** The sentinel that answered last is asked first, so that a silent one is waited for only once. */
const favourites = new WeakMap<SentinelOptions, Node>();

export async function locatePrimary(settings: Settings, sentinel: SentinelOptions): Promise<Address> {
  const faults: RedisError[] = [];
  for (const node of new Set([favourites.get(sentinel) ?? sentinel.nodes[0]!, ...sentinel.nodes])) {
    try {
      const primary = await ask(node, settings, sentinel);
      favourites.set(sentinel, node);
      return primary;
    } catch (fault) {
      faults.push(fault as RedisError);
    }
  }
  const telling = faults.find(({ fault }) => fault === "misconfigured");
  const advice = /WRONGPASS|NOAUTH/.test(telling?.message ?? "") ? " A sentinel's go under redis.sentinel." : "";
  const message = `no sentinel named it. ${(telling ?? faults[0])?.message}${advice}`;
  throw new RedisError(message, telling?.fault ?? "unavailable", false);
}

async function ask(node: Node, { tls, timeoutMs }: Settings, sentinel: SentinelOptions): Promise<Address> {
  const { name, nodes, username, password } = sentinel;
  // Each gets a share of the time, so that a silent one leaves some for the others.
  const settings = { address: node, username, password, db: 0, tls, timeoutMs: timeoutMs / (nodes.length + 1) };
  const link = new Link(settings, bareDriver, () => Promise.resolve(node));
  try {
    const primary = await link.call<[string, string] | null>(["SENTINEL", "GET-MASTER-ADDR-BY-NAME", name]);
    if (primary) return { host: primary[0], port: Number(primary[1]) };
    const problem = `${node.host}:${node.port} knows no primary of that name. Check sentinel.name.`;
    throw new RedisError(problem, "misconfigured", false);
  } finally {
    link.destroy();
  }
}
