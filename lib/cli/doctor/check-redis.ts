import { formatBytes } from "../../base/humanize.js";
import type { ServerInfo } from "../../redis/server-info.js";
import { problem, warning, type Finding } from "./finding.js";

const NEARLY_FULL = 0.9;

/** `savesSnapshots` is undefined where Redis will not say. */
export function* checkRedis(info: ServerInfo, savesSnapshots: boolean | undefined): Generator<Finding> {
  if (info.redis_version === undefined) {
    yield warning(
      "Redis refuses INFO, so its version, eviction and persistence are not checked.",
      "Give this user +info.",
    );
    return;
  }
  if (info.role !== "master")
    yield problem("This Redis is a replica, and takes no writes.", "Point REDIS_URL at the primary.");
  if (info.maxmemory_policy !== undefined && info.maxmemory_policy !== "noeviction") {
    yield problem(
      `Eviction is on: maxmemory-policy is ${info.maxmemory_policy}, so Redis deletes data when it is full.`,
      "Set maxmemory-policy to noeviction, and keep any cache in another Redis.",
    );
  }
  const [used, most] = [Number(info.used_memory), Number(info.maxmemory)];
  if (most > 0 && used > NEARLY_FULL * most)
    yield problem(
      `Redis uses ${formatBytes(used)} of its ${formatBytes(most)}.`,
      "Drain the queues, or raise maxmemory.",
    );
  yield* checkPersistence(info, savesSnapshots);
}

function* checkPersistence(info: ServerInfo, savesSnapshots: boolean | undefined): Generator<Finding> {
  if (info.rdb_last_bgsave_status === "err" || info.aof_last_write_status === "err")
    yield problem("Redis's last write to disk failed.", "See its log, and check the disk's space and permissions.");
  if (info.aof_enabled === "1" || savesSnapshots) return;
  if (savesSnapshots === false)
    yield problem("There is no persistence, so a restart of Redis loses every job.", "Set appendonly to yes.");
  else {
    yield warning(
      "Persistence is unknown: appendonly is off, and Redis will not say whether it saves snapshots.",
      "Check with your provider that data outlives a restart.",
    );
  }
}
