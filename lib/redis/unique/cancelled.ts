import { iterationKeys } from "../iterable/keys.js";
import { results } from "../results/keys.js";

/**
 * Lua that defines `is_cancelled(jid)`. A cancelled job stays where it is until a worker drops it, and until then it
 * must not stand in for a new one.
 */
export const IS_CANCELLED = `
local function is_cancelled(jid)
  return redis.call('HGET', '${results.run("")}' .. jid, 'state') == 'cancelled'
    or redis.call('HEXISTS', '${iterationKeys.state("")}' .. jid, 'cancelled') == 1
end`;
