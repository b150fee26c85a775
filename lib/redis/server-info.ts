import type { Connection } from "./connection.js";
import { RedisError } from "./errors.js";
import { describeTarget } from "./settings.js";

const OLDEST_MAJOR = 7;

export type ServerInfo = Readonly<Record<string, string | undefined>>;

/** The fields of INFO. Empty for a user who may not ask. */
export async function readServerInfo(connection: Connection): Promise<ServerInfo> {
  try {
    const lines = (await connection.call<string>(["INFO"])).matchAll(/^(\w+):(.*?)\r?$/gm);
    return Object.fromEntries([...lines].map(([, name, value]) => [name!, value]));
  } catch (error) {
    if (error instanceof RedisError && error.fault === "refused") return {};
    throw error;
  }
}

/** Throws if jobs cannot run on this server at all. */
export function assertSupported(connection: Connection, info: ServerInfo): void {
  const refuse = (problem: string): never => {
    throw new RedisError(`Redis at ${describeTarget(connection.settings)} ${problem}`, "misconfigured", false);
  };
  if (info.cluster_enabled === "1")
    refuse(
      "is part of a Redis Cluster, on which Sidekiq does not run. Use a single primary, with Sentinel for failover.",
    );
  if ((info.redis_mode ?? info.server_mode) === "sentinel")
    refuse("is a sentinel. List it under redis.sentinel.nodes.");
  if (Number.parseInt(info.redis_version ?? "", 10) < OLDEST_MAJOR) {
    refuse(
      `is version ${info.redis_version}, which is too old. Upgrade to Redis ${OLDEST_MAJOR}.0 or later, or to Valkey.`,
    );
  }
}

/** Says so if this server may delete jobs to make room. */
export function evictionWarning({ maxmemory_policy: policy }: ServerInfo): string | undefined {
  if (policy === undefined || policy === "noeviction") return undefined;
  return `Redis's maxmemory-policy is ${policy}, so it deletes data when it is full. Set it to noeviction.`;
}
