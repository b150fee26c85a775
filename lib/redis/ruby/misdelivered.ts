import type { Connection } from "../connection.js";
import { sidekiq } from "../keys.js";
import { NOW_MS, script } from "../script.js";
import { NAME_OF } from "./picker.js";

/** A first retry is due within 25 s. Later ones come into view in time. */
const HORIZON_SECONDS = 30;
const MOST_ENTRIES = 1_000;

const READ = script(
  "reads",
  `${NOW_MS} ${NAME_OF}
  local ours, found = {}, {}
  for _, name in ipairs(ARGV) do ours[name] = true end
  local horizon = now_ms() / 1000 + ${HORIZON_SECONDS}
  for _, entry in ipairs(redis.call('ZREVRANGEBYSCORE', '${sidekiq.retry}', horizon, '-inf', 'LIMIT', 0, ${MOST_ENTRIES})) do
    if string.find(entry, '"error_class":"NameError"', 1, true) then
      local ok, is_ours = pcall(function() return ours[name_of(cjson.decode(entry))] end)
      if ok and is_ours then found[#found + 1] = entry end
    end
  end
  return found`,
);

/** The retries, due soon, of jobs of these classes that failed with Ruby's NameError. */
export function readNameErrors(connection: Connection, classes: readonly string[]): Promise<Buffer[]> {
  return connection.run(READ, classes, { bytes: true });
}
