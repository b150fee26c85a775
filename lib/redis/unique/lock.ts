import type { Jid } from "../../wire/values.js";
import type { Connection } from "../connection.js";
import { defineEffect } from "../effects.js";
import { ADOPT } from "../results/on-demand.js";
import { script } from "../script.js";
import { IS_CANCELLED } from "./cancelled.js";
import { uniqueKeys } from "./keys.js";

const TAKE_OR_FIND_HOLDER = `
local lock = '${uniqueKeys.lock("")}' .. digest
local holder = redis.call('SET', lock, job.jid, 'PX', milliseconds, 'NX', 'GET')
if holder then
  ${IS_CANCELLED}
  if is_cancelled(holder) then holder = not redis.call('SET', lock, job.jid, 'PX', milliseconds) end
end
if not holder then
  job.taken = lock
  return
end`;

/** Takes the lock, or stops the push if it is held. */
export const lockGuard = defineEffect<[digest: string, milliseconds: string]>(
  "digest, milliseconds",
  `${TAKE_OR_FIND_HOLDER} return holder`,
);

/** The same for a dispatch, which has the holder report its result however that was pushed. */
export const sharingLockGuard = defineEffect<[digest: string, milliseconds: string, name: string, resultTtl: string]>(
  "digest, milliseconds, class, ttl",
  `${TAKE_OR_FIND_HOLDER} ${ADOPT} adopt(holder, class, ttl) return holder`,
);

export const extendLock = defineEffect<[digest: string, jid: Jid, milliseconds: string]>(
  "digest, jid, milliseconds",
  `local lock = '${uniqueKeys.lock("")}' .. digest
  if redis.call('GET', lock) ~= jid then return end
  redis.call('PEXPIRE', lock, string.format('%d', redis.call('PTTL', lock) + milliseconds))`,
);

/** A lock that has lapsed may be another job's by now. */
const RELEASE = `
local function release(digest, jid)
  local lock = '${uniqueKeys.lock("")}' .. digest
  if redis.call('GET', lock) == jid then redis.call('DEL', lock) end
end`;

export const releaseLock = defineEffect<[digest: string, jid: Jid]>("digest, jid", `${RELEASE} release(digest, jid)`);

const RELEASE_ALL = script(
  "moves",
  `${RELEASE}
  for index = 1, #ARGV, 2 do release(ARGV[index], ARGV[index + 1]) end
  return {}`,
);

export function releaseLocks(
  connection: Connection,
  locks: (readonly [digest: string, jid: Jid])[],
): Promise<undefined[]> {
  return connection.run(RELEASE_ALL, locks.flat());
}
