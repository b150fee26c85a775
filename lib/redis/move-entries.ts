import type { Connection } from "./connection.js";
import { Arguments, Carrier, type Effect } from "./effects.js";
import type { Arg } from "./link.js";

export interface EntryMove {
  /** The member, byte for byte. */
  readonly entry: Arg;
  /** Where it goes. Without one it is deleted. */
  readonly move?: Effect;
  readonly effects?: readonly Effect[];
}

const MOVE_ENTRIES = new Carrier(
  "moves",
  `local set, moved = take(), 0
  while cursor < #ARGV do
    local job, move, effects = { payload = take() }, take_effects()[1], take_effects()
    local score = redis.call('ZSCORE', set, job.payload)
    if score then
      redis.call('ZREM', set, job.payload)
      if not move or apply(move, job) then
        apply_all(effects, job)
        moved = moved + 1
      else
        -- It keeps its place in the set, but steps aside so that it cannot hold up the entries behind it.
        redis.call('ZADD', set, math.max(tonumber(score), now_ms() / 1000 + 5), job.payload)
      end
    end
  end
  return moved`,
);

/** Moves each entry out of a sorted set, in one step and only if it is still there. Says how many were. */
export function moveEntries(connection: Connection, set: string, moves: readonly EntryMove[]): Promise<number> {
  const args = new Arguments().add(set);
  for (const { entry, move, effects } of moves)
    args
      .add(entry)
      .addEffects(move && [move])
      .addEffects(effects);
  return MOVE_ENTRIES.run(connection, args);
}
