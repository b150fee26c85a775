/** Reads and writes of a workflow's journal while a worker holds the workflow. */

import type { Jid } from "../../wire/values.js";
import type { Connection } from "../connection.js";
import { sidekiq } from "../keys.js";
import type { Arg } from "../link.js";
import { RESUMABLE_SECONDS, results, workflows } from "../results/keys.js";
import { ADVANCE } from "../results/lua.js";
import { NOW_MS, script } from "../script.js";
import { FOLLOW } from "./calls.js";

export const EVENTS_PER_PAGE = 1_000;
const MOST_LISTED = 10_000;

export interface JournalEvent {
  /** The key of a step or a timer, or the jid of a job. */
  readonly key: string;
  readonly at: number;
  /** Empty when the key's earlier ending is forgotten. */
  readonly ending: Buffer;
}

export type Write =
  /** A step or a timer has ended. The first ending of a key stands. */
  | readonly [kind: "end", key: string, call: string, ending: Buffer]
  /** The job's ending is to be an event. `missing` stands for it if the job has no record. */
  | readonly [kind: "follow", jid: Jid, unused: "", missing: Buffer]
  /** Undoes the failure of a step or a timer, so that it is made again. */
  | readonly [kind: "forget", key: string, unused: "", unused: ""]
  /** The same for a child of the workflow's own, unless it was retried by hand meanwhile. A workflow is resumed. */
  | readonly [kind: "replace", jid: Jid, key: string, tombstone: Buffer]
  /** Sets one of the journal's own fields, or removes it. */
  | readonly [kind: "note", field: string, value: string, unused: ""];

const OPEN = script(
  "moves",
  `${NOW_MS}
  local now, answers = now_ms(), {}
  for index = 1, #ARGV, 2 do
    local jid, class = ARGV[index], ARGV[index + 1]
    local journal = '${workflows.journal("")}' .. jid
    local is_new = redis.call('HSETNX', journal, '.startedAt', now)
    redis.call('HSET', journal, '.class', class)
    if redis.call('HGET', '${results.run("")}' .. jid, 'state') ~= 'cancelled' then redis.call('HSET', journal, '.open', 1) end
    redis.call('EXPIRE', journal, ${RESUMABLE_SECONDS})
    if is_new == 1 then redis.call('ZADD', '${workflows.index}', now, jid)
    else
      redis.call('HDEL', journal, '.parked', '.endedAt', '.dead')
      redis.call('EXPIRE', '${workflows.events("")}' .. jid, ${RESUMABLE_SECONDS})
    end
    answers[#answers + 1] = is_new
  end
  redis.call('ZREMRANGEBYRANK', '${workflows.index}', 0, ${-MOST_LISTED - 1})
  redis.call('EXPIRE', '${workflows.index}', ${RESUMABLE_SECONDS})
  return answers`,
);

/** Opens each workflow's journal for a run, and says whether it is new. */
export async function openJournals(
  connection: Connection,
  runs: readonly [jid: Jid, name: string][],
): Promise<boolean[]> {
  return (await connection.run<number[]>(OPEN, runs.flat())).map(Boolean);
}

const SYNC = script(
  "moves",
  `${NOW_MS} ${FOLLOW} ${ADVANCE}
  local workflow, cursor, reader = ARGV[1], tonumber(ARGV[2]), ARGV[3]
  local journal, events = '${workflows.journal("")}' .. workflow, '${workflows.events("")}' .. workflow
  if redis.call('HEXISTS', journal, '.open') == 0 or redis.call('LLEN', events) < cursor then return false end
  if #ARGV > 3 and reader ~= '' then redis.call('HDEL', journal, '.reader') end

  local writes = { note = function(field, value)
    if value == '' then redis.call('HDEL', journal, field) else redis.call('HSET', journal, field, value) end
  end }
  writes['end'] = function(key, call, ending)
    if redis.call('HSETNX', journal, key, call) == 1 then append(workflow, key, ending) end
  end
  function writes.follow(jid, _, missing) follow(workflow, jid, missing) end
  function writes.forget(key)
    redis.call('HDEL', journal, key)
    append(workflow, key, '')
  end
  function writes.replace(jid, key, tombstone)
    append(workflow, jid, '')
    local run = '${results.run("")}' .. jid
    local state = redis.call('HGET', run, 'state')
    if state and state ~= 'failed' and state ~= 'cancelled' then return follow(workflow, jid) end
    local entry, queue = unpack(redis.call('HMGET', '${workflows.journal("")}' .. jid, '.dead', '.queue'))
    if state == 'failed' and entry and redis.call('ZREM', '${sidekiq.dead}', entry) == 1 then
      enqueue(queue, entry)
      advance(jid, 'queued', '')
      return follow(workflow, jid)
    end
    -- It may still be in the dead set, from where it must not run beside the child that replaces it.
    redis.call('HSET', run, 'state', 'cancelled', 'ending', tombstone)
    redis.call('EXPIRE', run, ${RESUMABLE_SECONDS})
    redis.call('HDEL', journal, key)
  end
  for index = 4, #ARGV, 4 do writes[ARGV[index]](unpack(ARGV, index + 1, index + 3)) end

  if reader ~= '' then redis.call('HSET', journal, '.reader', reader) end
  return redis.call('LRANGE', events, cursor, cursor + ${EVENTS_PER_PAGE - 1})`,
);

/**
 * Makes the writes, and gives a page of the events from `cursor` on. The `reader`'s inbox is told of the next one.
 * Gives undefined, and does nothing, if the workflow was cancelled or Redis has lost its journal.
 */
export async function syncJournal(
  connection: Connection,
  { jid, cursor, reader }: { jid: Jid; cursor: number; reader: string },
  writes: readonly Write[],
): Promise<JournalEvent[] | undefined> {
  const args: Arg[] = [jid, String(cursor), reader, ...writes.flat()];
  return (await connection.run<Buffer[] | null>(SYNC, args, { bytes: true }))?.map(readEvent);
}

export function readEvent(bytes: Buffer): JournalEvent {
  const first = bytes.indexOf(0x20);
  const second = bytes.indexOf(0x20, first + 1);
  return {
    key: bytes.toString("utf8", 0, first),
    at: Number(bytes.toString("latin1", first + 1, second)),
    ending: bytes.subarray(second + 1),
  };
}
