import type { Connection } from "../connection.js";
import { sidekiq } from "../keys.js";
import type { Member } from "../membership.js";
import { NOW_MS, script } from "../script.js";
import { handedBack, sharing } from "./keys.js";

/** How long a Node worker that has gone is expected back. */
export const GRACE_MS = 60_000;

/** A large Rails app can take minutes to boot. */
const RUBY_GRACE_MS = 5 * 60_000;

const SURVEY_LASTS_MS = 4_000;

/** What some process serves. Ruby does not say which classes it has, so it may have any. */
export interface Sharer {
  readonly queues: readonly string[];
  readonly classes?: readonly string[];
}

export interface Survey {
  /** Those that are running, or were a moment ago. */
  readonly sharers: readonly Sharer[];
  /** Those of the asker's queues that have handed-back jobs waiting beside them. */
  readonly withHandedBack: readonly string[];
}

const SURVEY = script(
  "moves",
  `local own, is_urgent = ARGV[1], ARGV[2] == '1'
  ${NOW_MS}
  local now, sharers = now_ms(), '${sharing.sharers}'

  local function note_unless_node(identity)
    local info = cjson.decode(redis.call('HGET', identity, 'info'))
    if #info.queues == 0 or (type(info.labels) == 'table' and info.labels[1] == 'ts-sidekiq') then return end
    redis.call('ZADD', sharers, now + ${RUBY_GRACE_MS}, cjson.encode({ queues = info.queues }))
  end

  redis.call('ZADD', sharers, now + ${GRACE_MS}, own)
  if redis.call('SET', '${sharing.surveyed}', 1, 'NX', 'PX', ${SURVEY_LASTS_MS}) or is_urgent then
    -- The set outlives the heartbeats that it names.
    for _, identity in ipairs(redis.call('SMEMBERS', '${sidekiq.processes}')) do pcall(note_unless_node, identity) end
    redis.call('ZREMRANGEBYSCORE', sharers, '-inf', now)
  end
  redis.call('PEXPIRE', sharers, ${RUBY_GRACE_MS})

  local waiting = {}
  for _, queue in ipairs(cjson.decode(own).queues) do
    if redis.call('EXISTS', '${sidekiq.queue(handedBack(""))}' .. queue) == 1 then waiting[#waiting + 1] = queue end
  end
  return { redis.call('ZRANGEBYSCORE', sharers, now, '+inf'), waiting }`,
);

/**
 * Records what this worker serves, and tells what everyone does. The record is in Redis, so that a worker that boots
 * while Ruby is restarting knows of it too. Unless it is urgent, the answer may be a few seconds old.
 */
export async function survey(connection: Connection, { queues, classes }: Member, isUrgent: boolean): Promise<Survey> {
  const own = JSON.stringify({ queues: queues.toSorted(), classes: classes.toSorted() });
  const [records, withHandedBack] = await connection.run<[string[], string[]]>(SURVEY, [own, isUrgent ? "1" : "0"]);
  const sharers = records.map((record) => JSON.parse(record) as Sharer);
  return { sharers: sharers.filter((sharer) => Array.isArray(sharer.queues)), withHandedBack };
}
