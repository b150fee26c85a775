import type { Connection } from "../connection.js";
import { sidekiq } from "../keys.js";
import { NOW_MS, script } from "../script.js";
import { NAME_OF } from "./picker.js";

/** A first retry is due within 25 s, and later ones come into view in time. A death is looked at for as long. */
const HORIZON_SECONDS = 30;
const MOST_ENTRIES = 1_000;

/** The second is Rails 8.1's, for an Active Job. */
export const MISSING_CLASS_ERRORS = ["NameError", "ActiveJob::UnknownJobClassError"] as const;

const READ = script(
  "reads",
  `${NOW_MS} ${NAME_OF}
  local ours, found = {}, {}
  for _, name in ipairs(cjson.decode(ARGV[2])) do ours[name] = true end
  local now = now_ms() / 1000
  local oldest = ARGV[1] == '${sidekiq.dead}' and now - ${HORIZON_SECONDS} or '-inf'
  for _, entry in ipairs(redis.call('ZREVRANGEBYSCORE', ARGV[1], now + ${HORIZON_SECONDS}, oldest, 'LIMIT', 0, ${MOST_ENTRIES})) do
    if ${MISSING_CLASS_ERRORS.map((name) => `string.find(entry, '"error_class":"${name}"', 1, true)`).join(" or ")} then
      local ok, is_ours = pcall(function() return ours[name_of(cjson.decode(entry))] end)
      if ok and is_ours then found[#found + 1] = entry end
    end
  end
  return found`,
);

/** The jobs of these classes that failed with Ruby's NameError, and are due soon or have just died. */
export function readNameErrors(connection: Connection, set: string, classes: readonly string[]): Promise<Buffer[]> {
  return connection.run(READ, [set, JSON.stringify(classes)], { bytes: true });
}
