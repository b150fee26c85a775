/**
 * Reading goes through an index a stretch at a time, and filters as it goes. Records are capped and seldom searched,
 * so that costs less than writing an index for each field on every request.
 */

import type { Connection } from "../connection.js";
import { script, type Script } from "../script.js";
import { FAILED_STATES, keys, parts, PATH_STEP } from "./keys.js";

/** How many entries one call looks at. Redis serves nobody else meanwhile. */
const STRETCH = 1_000;

export interface Paging {
  readonly cursor?: string;
  readonly limit: number;
}

export interface Found<T> {
  readonly items: T[];
  readonly next?: string;
}

export interface RowFilter {
  readonly key?: string;
  /** The lowest key to look at. */
  readonly from?: string;
  readonly jid?: string;
  readonly taskState?: string;
  readonly fields: Readonly<Record<string, string | undefined>>;
}

const LIST = script(
  "reads",
  `local cursor, wanted, index, low, high, jid, task_state = ARGV[1], tonumber(ARGV[2]), unpack(ARGV, 3, 7)
  local function matches(record)
    if jid ~= '' and redis.call('HEXISTS', record .. '${parts.tasks}', jid) == 0 then return false end
    if task_state ~= '' and tonumber(redis.call('HGET', record, task_state) or 0) <= 0 then return false end
    for at = 8, #ARGV, 2 do
      if redis.call('HGET', record, ARGV[at]) ~= ARGV[at + 1] then return false end
    end
    return true
  end

  local found = {}
  local stretch = redis.call('ZREVRANGEBYLEX', index, cursor == '' and high or '(' .. cursor, low, 'LIMIT', 0, ${STRETCH})
  for _, key in ipairs(stretch) do
    local fields = matches('${keys.record}' .. key) and redis.call('HGETALL', '${keys.record}' .. key)
    if fields and #fields > 0 then found[#found + 1] = { key, fields } end
    if #found == wanted then break end
  end
  return { found, stretch[${STRETCH}] or false }`,
);

/** Each record's fields, with its `key` and a count under each state of its tasks. Newest first. */
export function readRows(
  connection: Connection,
  { key, from, jid, taskState, fields }: RowFilter,
  paging: Paging,
): Promise<Found<Record<string, string | undefined>>> {
  const index = jid === undefined && taskState === undefined ? keys.all : keys.withTasks;
  const low = [from ?? "", key ?? ""].toSorted()[1];
  const conditions = Object.entries(fields).flatMap(([name, value]) => (value === undefined ? [] : [name, value]));
  const args = [index, `[${low}`, key === undefined ? "+" : `[${key}`, jid ?? "", taskState ?? "", ...conditions];
  return collect(connection, LIST, args, paging, (found, flat: string[]) => {
    const row: Record<string, string> = { key: found };
    for (let at = 0; at < flat.length; at += 2) row[flat[at]!] = flat[at + 1]!;
    return row;
  });
}

const TASKS = script(
  "reads",
  `local cursor, wanted, key, part, state, under = ARGV[1], tonumber(ARGV[2]), unpack(ARGV, 3, 6)
  local record = '${keys.record}' .. key
  local tasks, low, high, found = record .. '${parts.tasks}', '-', '+', {}
  if state ~= '' and tonumber(redis.call('HGET', record, state) or 0) <= 0 then return { found, false } end
  if under ~= '' then
    local path = string.match(redis.call('HGET', tasks, under) or '', '%x+')
    if not path then return { found, false } end
    low, high = '[' .. path, '(' .. path .. 'g'
  end

  local most = state == '' and wanted or ${STRETCH}
  local stretch = redis.call('ZRANGEBYLEX', record .. part, cursor == '' and low or '(' .. cursor, high, 'LIMIT', 0, most)
  if #stretch == 0 then return { found, false } end
  local jids = {}
  for index, member in ipairs(stretch) do jids[index] = string.match(member, ' (.*)') end
  for index, task in ipairs(redis.call('HMGET', tasks, unpack(jids))) do
    if task and (state == '' or (string.match(task, '\\n(%a+)\\n') or 'queued') == state) then found[#found + 1] = { stretch[index], task } end
    if #found == wanted then break end
  end
  return { found, stretch[most] or false }`,
);

export interface TaskRow {
  readonly jid: string;
  readonly state: string;
  readonly depth: number;
  readonly origin: string;
  /** When an earlier run than the latest began. */
  readonly firstStart: string;
  readonly progress: string;
}

export function readTaskRows(
  connection: Connection,
  key: string,
  filter: { readonly state?: string; readonly under?: string },
  paging: Paging,
): Promise<Found<TaskRow>> {
  const part = FAILED_STATES.includes(filter.state ?? "") ? parts.failed : parts.tree;
  const args = [key, part, filter.state ?? "", filter.under ?? ""];
  return collect(connection, TASKS, args, paging, (member, task: string) => {
    const [path = "", origin = "", state = "queued", firstStart = "", progress = ""] = task.split("\n");
    return {
      jid: member.slice(path.length + 1),
      state,
      depth: path.length / PATH_STEP - 1,
      origin,
      firstStart,
      progress,
    };
  });
}

/** Runs a script for one stretch after another. It finds one more than a page, to know whether there is a next. */
async function collect<Raw, T>(
  connection: Connection,
  stretch: Script,
  args: readonly string[],
  { cursor = "", limit }: Paging,
  read: (position: string, raw: Raw) => T,
): Promise<Found<T>> {
  const found: [position: string, raw: Raw][] = [];
  for (let from: string | null = cursor; from !== null && found.length <= limit;) {
    const wanted = String(limit + 1 - found.length);
    const reply: [typeof found, string | null] = await connection.run(stretch, [from, wanted, ...args]);
    found.push(...reply[0]);
    from = reply[1];
  }
  const items = found.slice(0, limit).map(([position, raw]) => read(position, raw));
  return found.length > limit ? { items, next: found[limit - 1]![0] } : { items };
}
