import type { Connection } from "./connection.js";
import { sidekiq } from "./keys.js";
import { NOW_MS, script } from "./script.js";

export type TimedSet = typeof sidekiq.schedule | typeof sidekiq.retry;

const MOST_BYTES = 4 * 1024 * 1024;

const READ_DUE = script(
  "reads",
  `local most = ARGV[1]
  ${NOW_MS}
  local now, due, next_ms, bytes = now_ms(), {}, false, 0
  for _, set in ipairs({ '${sidekiq.retry}', '${sidekiq.schedule}' }) do
    local first = redis.pcall('ZRANGE', set, 0, 0, 'WITHSCORES')[2]
    if first then
      local wait = math.max(0, math.min(math.ceil(tonumber(first) * 1000 - now), 60000))
      next_ms = math.min(next_ms or wait, wait)
      local entries = {}
      for _, entry in ipairs(wait == 0 and redis.call('ZRANGEBYSCORE', set, '-inf', now / 1000, 'LIMIT', 0, most) or {}) do
        entries[#entries + 1], bytes = entry, bytes + #entry
        if bytes > ${MOST_BYTES} then break end
      end
      if #entries > 0 then due[#due + 1] = { set, entries } end
    end
  end
  return { due, next_ms }`,
);

export interface Due {
  readonly sets: readonly { readonly set: TimedSet; readonly entries: readonly Buffer[] }[];
  /** Milliseconds until the earliest entry is due, if there is one. */
  readonly nextIn: number | undefined;
}

/** The entries of `retry` and `schedule` that are due by Redis's clock, oldest first. */
export async function readDue(connection: Connection, most: number): Promise<Due> {
  const [due, nextIn] = await connection.run<[[Buffer, Buffer[]][], number | null]>(READ_DUE, [String(most)], {
    bytes: true,
  });
  return {
    sets: due.map(([set, entries]) => ({ set: set.toString() as TimedSet, entries })),
    nextIn: nextIn ?? undefined,
  };
}
