import type { Connection } from "../connection.js";
import { script } from "../script.js";
import { FAILED_STATES, keys, parts } from "./keys.js";
import type { Found, Paging } from "./read-records.js";
import { failedPlacesFrom, LEVEL_DIGITS, PATH_OF, placesFrom, type Place } from "./tree.js";

/** How many tasks one read takes, when only some of them are wanted. */
const SIFTED = 1_000;

export interface TaskRow extends Place {
  readonly depth: number;
  readonly origin: string;
  readonly state: string;
  /** When an earlier run than the latest began. */
  readonly firstStart: string;
  readonly progress: string;
}

const FIND_TOP = script(
  "reads",
  `local record, state, under = '${keys.record}' .. ARGV[1], ARGV[2], ARGV[3]
  ${PATH_OF}
  if state ~= '' and tonumber(redis.call('HGET', record, state) or 0) <= 0 then return false end
  if under == '' then return '' end
  local task = redis.call('HGET', record .. '${parts.tasks}', under)
  return task and path_of(record, under, task)`,
);

/** A page of tasks in the tree's order. Its cursor is the path of the first task on it. */
export async function readTaskRows(
  connection: Connection,
  key: string,
  { state = "", under = "" }: { readonly state?: string; readonly under?: string },
  { cursor, limit }: Paging,
): Promise<Found<TaskRow>> {
  const top = await connection.run<string | null>(FIND_TOP, [key, state, under]);
  if (top === null) return { items: [] };

  const rows: TaskRow[] = [];
  const source = FAILED_STATES.includes(state) ? failedPlacesFrom : placesFrom;
  for await (const stretch of source(connection, key, cursor ?? top)) {
    const places = stretch.filter(({ path }) => path.startsWith(top));
    const isPastTheEnd = places.length < stretch.length;
    while (places.length > 0 && rows.length <= limit) {
      const read = await readRows(connection, key, places.splice(0, state ? SIFTED : limit + 1 - rows.length));
      rows.push(...read.filter((row) => !state || row.state === state));
    }
    if (rows.length > limit) return { items: rows.slice(0, limit), next: rows[limit]!.path };
    if (isPastTheEnd) break;
  }
  return { items: rows };
}

async function readRows(connection: Connection, key: string, places: readonly Place[]): Promise<TaskRow[]> {
  const jids = places.map(({ jid }) => jid);
  const tasks = await connection.call<(string | null)[]>(["HMGET", keys.record + key + parts.tasks, ...jids]);
  return places.flatMap(({ path, jid }, index) => {
    const [, origin, state = "", firstStart = "", progress = ""] = tasks[index]?.split("\n") ?? [];
    return origin ? { path, jid, depth: path.length / LEVEL_DIGITS - 1, origin, state, firstStart, progress } : [];
  });
}
