/** The jobs that wait for a limit, for dashboards and operators. They are not in their queue's list. */

import { pairsOf } from "../../base/pairs.js";
import { CLEARING_SECONDS } from "../admin/keys.js";
import type { Connection } from "../connection.js";
import { ENQUEUE } from "../moves.js";
import { script } from "../script.js";
import { limits } from "./keys.js";
import { LANES, TICKET_DIGITS } from "./lanes.js";

const BATCH = 500;

export interface WaitingCount {
  readonly limit: string;
  readonly queue: string;
  readonly waiting: number;
}

const COUNT = script("reads", `return redis.call('HGETALL', '${limits.waiting}')`);

/** A row for each limit and queue with jobs that wait, in the order of their names. */
export async function countWaiting(connection: Connection): Promise<WaitingCount[]> {
  const rows = pairsOf(await connection.run<string[]>(COUNT, [])).map(([field, count]) => {
    const [limit = "", queue = ""] = field.split("\n");
    return { limit, queue, waiting: Number(count) };
  });
  return rows.toSorted((one, other) => one.limit.localeCompare(other.limit) || one.queue.localeCompare(other.queue));
}

export interface WaitingKey {
  readonly limit: string;
  /** Absent for a limit without keys. */
  readonly key: string | undefined;
  readonly waiting: number;
  readonly running: number;
  /** When the rate allows the next start. Absent while the concurrency is used up. */
  readonly nextAt: Date | undefined;
}

const PEEK = script(
  "reads",
  `local queue, most = unpack(ARGV)
  ${LANES}
  local rows = {}
  for index, id in ipairs(redis.call('ZRANGE', '${limits.due("")}' .. queue, 0, most - 1)) do
    local lane = load(id)
    rows[index] = { id, redis.call('ZCARD', line_of(lane, queue)), lane.running, not is_full(lane) and due_at(lane) }
  end
  return rows`,
);

/** The keys with jobs of this queue that wait, those whose turn is nearest first. */
export async function peekWaiting(connection: Connection, queue: string, most: number): Promise<WaitingKey[]> {
  if (most < 1) return [];
  const rows = await connection.run<[string, number, number, number | null][]>(PEEK, [queue, String(most)]);
  return rows.map(([id, waiting, running, nextAt]) => {
    const [limit, key] = JSON.parse(id) as [string, string?];
    return { limit, key, waiting, running, nextAt: nextAt === null ? undefined : new Date(nextAt) };
  });
}

const RETURN = script(
  "moves",
  `local queue, aside, moved = ARGV[1], ARGV[2], 0
  ${LANES} ${ENQUEUE}
  for _, id in ipairs(redis.call('ZRANGE', '${limits.due("")}' .. queue, 0, ${BATCH - 1})) do
    local lane = load(id)
    local entries = redis.call('ZRANGE', line_of(lane, queue), moved - ${BATCH}, -1)
    for index = #entries, 1, -1 do
      local payload = string.sub(entries[index], ${TICKET_DIGITS + 1})
      if aside then redis.call('RPUSH', aside, payload) else enqueue(queue, payload, true) end
    end
    leave_line(lane, queue, -#entries, -1, #entries)
    save(lane)
    moved = moved + #entries
    if moved == ${BATCH} then break end
  end
  if aside then redis.call('EXPIRE', aside, ${CLEARING_SECONDS}) end
  return moved`,
);

/**
 * Moves a queue's waiting jobs back to its front, each key's in their order, and says how many. It is for a queue
 * that Node no longer serves: a worker that still has the limit parks them again. When the queue is being
 * cleared they go to the list `aside` instead, where no worker looks.
 */
export async function returnWaiting(connection: Connection, queue: string, aside?: string): Promise<number> {
  const rows = (await countWaiting(connection)).filter((row) => row.queue === queue);
  const waiting = rows.reduce((sum, row) => sum + row.waiting, 0);
  let total = 0;
  while (total < waiting) {
    const moved = await connection.run<number>(RETURN, aside === undefined ? [queue] : [queue, aside]);
    if (moved === 0) break;
    total += moved;
  }
  return total;
}
