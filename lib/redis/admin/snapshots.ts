import type { Connection } from "../connection.js";
import { RedisError } from "../errors.js";

/** Whether Redis is set to save snapshots. Undefined if it will not say, as is usual for a hosted one. */
export async function savesSnapshots(connection: Connection): Promise<boolean | undefined> {
  try {
    const [, points] = await connection.call<string[]>(["CONFIG", "GET", "save"]);
    return points === undefined ? undefined : points !== "";
  } catch (error) {
    if (error instanceof RedisError && error.fault === "refused") return undefined;
    throw error;
  }
}
