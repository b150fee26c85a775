/** Reading a queue or a sorted set in steps that are each too short to hold up Redis, while others change it. */

import type { Connection } from "../connection.js";
import { script } from "../script.js";

/** A list is read from its newest job to its oldest. */
export interface Collection {
  readonly key: string;
  readonly order: "list" | "ascending" | "descending";
}

/** Decides in Redis which entries are sent. */
export interface Sieve {
  /** An entry must hold one of these, whatever the case of its ASCII letters. */
  readonly texts?: readonly string[];
  /** An entry's SHA-1 must start with this. */
  readonly digest?: string;
}

export interface Row {
  readonly index: number;
  readonly bytes: Buffer;
  /** As Redis spells it. Empty in a list. */
  readonly score: string;
}

export interface Step {
  readonly rows: readonly Row[];
  /** How many entries it looked at. */
  readonly looked: number;
  /** The size of the collection. */
  readonly total: number;
  readonly isLast: boolean;
}

export interface Walk {
  /** An index, or the first entry with a score. */
  readonly from?: number | { readonly score: string };
  /** How many entries to look at. */
  readonly most?: number;
  readonly sieve?: Sieve;
}

const STEP_ENTRIES = 1_000;
const STEP_BYTES = 2 * 1024 * 1024;

/** Pushes and removals move every index, so each step starts by finding the entry at which the last one stopped. */
const STEP = script(
  "reads",
  `local key, order, index, anchor, score, last_total, last_sent, most, digest = unpack(ARGV, 1, 9)
  local is_list, is_reversed = order == 'list', order == 'descending'
  local total = redis.call(is_list and 'LLEN' or 'ZCARD', key)
  index = tonumber(index)

  local function range(first, count)
    return redis.call(is_list and 'LRANGE' or is_reversed and 'ZREVRANGE' or 'ZRANGE', key, first, first + count - 1)
  end

  -- An entry can be megabytes, so the reads start small. Gives the index and the entry at which it stopped.
  local function each(at, count, visit)
    local stop, size, bytes = at + count, 2, 0
    while at < total do
      for _, entry in ipairs(range(at, math.min(size, stop - at + 1))) do
        if at == stop or bytes > ${STEP_BYTES} or visit(at, entry) then return at, entry end
        at, bytes = at + 1, bytes + #entry
      end
      size = math.min(size * 4, 128)
    end
    return at, false
  end

  if score ~= '' then
    index = anchor ~= '' and redis.call(is_reversed and 'ZREVRANK' or 'ZRANK', key, anchor)
      or redis.call('ZCOUNT', key, is_reversed and '(' .. score or '-inf', is_reversed and '+inf' or '(' .. score)
  elseif anchor ~= '' then
    local shifted = math.max(0, index + total - last_total)
    if range(shifted, 1)[1] == anchor then index = shifted
    elseif range(index, 1)[1] ~= anchor then
      local at, entry = each(math.max(0, index - last_sent), ${STEP_ENTRIES * 5}, function(_, entry) return entry == anchor end)
      if entry == anchor then index = at end
    end
  end

  local function passes(entry)
    if digest ~= '' then return string.sub(redis.sha1hex(entry), 1, #digest) == digest end
    local lowered = ARGV[10] and string.lower(entry)
    for text = 10, #ARGV do
      if string.find(lowered, ARGV[text], 1, true) then return true end
    end
    return not lowered
  end

  local function score_of(entry) return entry and not is_list and redis.call('ZSCORE', key, entry) or '' end

  local rows = {}
  local stopped_at, next_entry = each(index, tonumber(most), function(at, entry)
    if passes(entry) then rows[#rows + 1] = { at, entry, score_of(entry) } end
  end)
  return { rows, stopped_at - index, total, stopped_at, next_entry, score_of(next_entry) }`,
);

type Reply = [
  rows: [index: number, bytes: Buffer, score: Buffer][],
  looked: number,
  total: number,
  nextIndex: number,
  nextEntry: Buffer | null,
  nextScore: Buffer,
];

export async function* walk(
  connection: Connection,
  { key, order }: Collection,
  { from = 0, most = Infinity, sieve = {} }: Walk = {},
): AsyncGenerator<Step> {
  const texts = sieve.texts?.map((text) => text.replaceAll(/[A-Z]+/g, (letters) => letters.toLowerCase())) ?? [];
  let place: (string | Buffer)[] =
    typeof from === "number" ? [String(from), "", "", "0", "0"] : ["0", "", from.score, "0", "0"];

  for (let left = most; left > 0;) {
    const args = [key, order, ...place, String(Math.min(left, STEP_ENTRIES)), sieve.digest ?? "", ...texts];
    const [found, looked, total, index, anchor, score] = await connection.run<Reply>(STEP, args, { bytes: true });
    const rows = found.map(([at, bytes, points]) => ({ index: at, bytes, score: points.toString() }));
    yield { rows, looked, total, isLast: anchor === null };
    if (anchor === null) return;
    place = [String(index), anchor, score, String(total), String(rows.length)];
    left -= looked;
  }
}

export function sizeOf(connection: Connection, { key, order }: Collection): Promise<number> {
  return connection.call([order === "list" ? "LLEN" : "ZCARD", key]);
}
