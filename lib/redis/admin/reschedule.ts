import type { Connection } from "../connection.js";
import { script } from "../script.js";

const RESCHEDULE = script(
  "moves",
  `local set, entry, score = unpack(ARGV)
  if not redis.call('ZSCORE', set, entry) then return 0 end
  redis.call('ZADD', set, score, entry)
  return 1`,
);

/** Gives an entry a new due time, only if it is still in the set. */
export async function reschedule(connection: Connection, set: string, entry: Buffer, score: string): Promise<boolean> {
  return (await connection.run(RESCHEDULE, [set, entry, score])) === 1;
}
