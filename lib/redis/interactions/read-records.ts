/**
 * Reading goes through an index a stretch at a time, and filters as it goes. Records are capped and seldom searched,
 * so that costs less than writing an index for each field on every request.
 */

import type { Connection } from "../connection.js";
import { script } from "../script.js";
import { keys, parts } from "./keys.js";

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

/** The rows come as one JSON text, which costs both sides far less than a reply of many small parts. */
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
    if fields and #fields > 0 then
      local row = { key = key }
      for at = 1, #fields, 2 do row[fields[at]] = fields[at + 1] end
      found[#found + 1] = cjson.encode(row)
    end
    if #found == wanted then break end
  end
  return { '[' .. table.concat(found, ',') .. ']', stretch[${STRETCH}] or false }`,
);

type Row = Record<string, string | undefined>;

/** Each record's fields, with its `key` and a count under each state of its tasks. Newest first. */
export async function readRows(
  connection: Connection,
  { key, from, jid, taskState, fields }: RowFilter,
  { cursor = "", limit }: Paging,
): Promise<Found<Row>> {
  const index = jid === undefined && taskState === undefined ? keys.all : keys.withTasks;
  const low = [from ?? "", key ?? ""].toSorted()[1];
  const conditions = Object.entries(fields).flatMap(([name, value]) => (value === undefined ? [] : [name, value]));
  const args = [index, `[${low}`, key === undefined ? "+" : `[${key}`, jid ?? "", taskState ?? "", ...conditions];

  // One more than a page tells whether there is a next.
  const found: Row[] = [];
  for (let after: string | null = cursor; after !== null && found.length <= limit;) {
    const reply: [rows: string, string | null] = await connection.run(LIST, [
      after,
      String(limit + 1 - found.length),
      ...args,
    ]);
    found.push(...(JSON.parse(reply[0]) as Row[]));
    after = reply[1];
  }
  const items = found.slice(0, limit);
  return found.length > limit ? { items, next: items.at(-1)!.key } : { items };
}
