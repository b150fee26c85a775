/**
 * The order of an interaction's tasks. Jobs that were pushed together are one member of the tree, a run: its path and
 * their jids, each with a newline after it. A run's path is its parent's and then its own number. A task's path is its
 * run's and then its offset in the run. So paths sort as a tree does, and a bulk costs one member for many jobs.
 */

import type { Connection } from "../connection.js";
import { keys, parts } from "./keys.js";

export const RUN_DIGITS = 6;
const OFFSET_DIGITS = 4;
export const LEVEL_DIGITS = RUN_DIGITS + OFFSET_DIGITS;

/** So many of the longest jids still have offsets that fit. */
export const LONGEST_RUN = 50;

/** How many members one read takes. */
const STRETCH = 100;

/** Lua that defines `path_of(record, jid, task)`, where `task` is what the hash of tasks holds for that jid. */
export const PATH_OF = `
local function path_of(record, jid, task)
  local path = string.match(task, '%x+')
  local run = redis.call('ZRANGEBYLEX', record .. '${parts.tree}', '[' .. path, '+', 'LIMIT', 0, 1)[1]
  return path .. string.format('%0${OFFSET_DIGITS}x', string.find(run, '\\n' .. jid .. '\\n', 1, true))
end`;

export interface Place {
  readonly path: string;
  readonly jid: string;
}

/** The tasks from the one with this path on, in order, a stretch at a time. */
export async function* placesFrom(connection: Connection, key: string, start: string): AsyncGenerator<Place[]> {
  const tree = keys.record + key + parts.tree;
  const lookups: Promise<string[]>[] = [];
  for (let end = RUN_DIGITS; end < start.length; end += LEVEL_DIGITS)
    lookups.push(readMembers(connection, tree, `[${start.slice(0, end)}`, 1));

  // The tasks that have yet to come, the next one last. A run comes right after the task that enqueued it.
  const waiting = (await Promise.all(lookups))
    .flat()
    .filter((run) => run < start)
    .flatMap((run) => placesIn(run).toReversed())
    .filter(({ path }) => path >= start);
  for await (const runs of membersFrom(connection, tree, start)) {
    const places: Place[] = [];
    for (const run of runs) {
      while (waiting.length > 0 && waiting.at(-1)!.path < run) places.push(waiting.pop()!);
      waiting.push(...placesIn(run).toReversed());
    }
    yield places;
  }
  yield waiting.toReversed();
}

/** The same, of those that have ever failed. Each is a member of its own: "PATH JID". */
export async function* failedPlacesFrom(connection: Connection, key: string, start: string): AsyncGenerator<Place[]> {
  for await (const members of membersFrom(connection, keys.record + key + parts.failed, start)) {
    yield members.map((member) => ({ path: member.split(" ", 1)[0]!, jid: member.slice(member.indexOf(" ") + 1) }));
  }
}

function placesIn(run: string): Place[] {
  const [stem = "", ...jids] = run.slice(0, -1).split("\n");
  let offset = stem.length + 1;
  return jids.map((jid) => {
    const path = stem + offset.toString(16).padStart(OFFSET_DIGITS, "0");
    offset += Buffer.byteLength(jid) + 1;
    return { path, jid };
  });
}

async function* membersFrom(connection: Connection, set: string, start: string): AsyncGenerator<string[]> {
  for (let low = `[${start}`; ;) {
    const members = await readMembers(connection, set, low, STRETCH);
    yield members;
    if (members.length < STRETCH) return;
    low = `(${members.at(-1)}`;
  }
}

function readMembers(connection: Connection, set: string, low: string, most: number): Promise<string[]> {
  return connection.call(["ZRANGEBYLEX", set, low, "+", "LIMIT", "0", String(most)]);
}
