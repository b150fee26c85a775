import { RedisError } from "./errors.js";
import { Link } from "./link.js";
import type { Address, SentinelOptions, Settings } from "./settings.js";

/**
 * Asks the sentinels where the primary is. node-redis has a Sentinel client, but it sends unanswered commands again
 * after a failover, which would push a job twice.
 */
export async function locatePrimary(settings: Settings, sentinel: SentinelOptions): Promise<Address> {
  const faults: RedisError[] = [];
  for (const node of sentinel.nodes) {
    // Each gets a share of the time, so that a silent one leaves some for the others.
    const timeoutMs = settings.timeoutMs / (sentinel.nodes.length + 1);
    const { username, password } = sentinel;
    const link = new Link({ address: node, username, password, db: 0, tls: settings.tls, timeoutMs }, () =>
      Promise.resolve(node),
    );
    try {
      const primary = await link.call<[string, string] | null>(["SENTINEL", "GET-MASTER-ADDR-BY-NAME", sentinel.name]);
      if (primary) return { host: primary[0], port: Number(primary[1]) };
      faults.push(
        new RedisError(
          `${node.host}:${node.port} knows no primary of that name. Check sentinel.name.`,
          "misconfigured",
          false,
        ),
      );
    } catch (fault) {
      faults.push(fault as RedisError);
    } finally {
      link.destroy();
    }
  }
  const misconfigured = faults.find(({ fault }) => fault === "misconfigured");
  throw new RedisError(
    `no sentinel named it. ${(misconfigured ?? faults[0])?.message}`,
    misconfigured?.fault ?? "unavailable",
    false,
  );
}
