import type { Connection } from "../connection.js";
import { NOW_MS, script } from "../script.js";
import { EVICT, MOST_EVICTIONS } from "./evict.js";
import { keys } from "./keys.js";

export interface Retention {
  readonly keepMs: number;
  readonly maxInteractions: number;
  readonly maxTasks: number;
}

/** A record as Redis holds it: the fields that lists are filtered by, and the rest as one text. */
export interface Row {
  readonly key: string;
  readonly id: string;
  readonly name: string;
  readonly user: string;
  readonly state: string;
  readonly rest: string;
}

// The cap on tasks is kept in the record, so that workers and Ruby obey it without being configured.
const SAVE = script(
  "adds",
  `local key, keep_ms, max_interactions, max_tasks = ARGV[1], ARGV[2], tonumber(ARGV[3]), ARGV[4]
  local record = '${keys.record}' .. key
  if redis.call('HSET', record, 'max_tasks', max_tasks, unpack(ARGV, 5)) == 0 then return end
  ${NOW_MS}
  ${EVICT}

  local expiry = string.format('%d', now_ms() + keep_ms)
  redis.call('PEXPIREAT', record, expiry)
  if redis.call('ZADD', '${keys.all}', 0, key) == 1 then redis.call('ZADD', '${keys.withoutTasks}', 0, key) end
  keep_until('${keys.all}', expiry)
  keep_until('${keys.withoutTasks}', expiry)

  -- A flood of requests that enqueue nothing pushes out only its own half of the records.
  for _ = 1, math.min(redis.call('ZCARD', '${keys.all}') - max_interactions, ${MOST_EVICTIONS}) do
    local crowded = redis.call('ZCARD', '${keys.withoutTasks}') > max_interactions / 2
    evict(crowded and oldest('${keys.withoutTasks}', key) or oldest('${keys.all}', key))
  end`,
);

/** Creates or replaces a record. A new one pushes out the oldest, past the cap. */
export async function saveRow(connection: Connection, { key, ...fields }: Row, retention: Retention): Promise<void> {
  const limits = [Math.ceil(retention.keepMs), retention.maxInteractions, retention.maxTasks].map(String);
  await connection.run(SAVE, [key, ...limits, ...Object.entries(fields).flat()]);
}
