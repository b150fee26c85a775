import type { Connection } from "../connection.js";
import { Arguments, Carrier, type Effect } from "../effects.js";
import { sidekiq } from "../keys.js";
import { countWaiting } from "../limits/waiting.js";
import { script } from "../script.js";
import { members } from "./members.js";

export interface QueueHead {
  readonly name: string;
  readonly size: number;
  /** Jobs that a limit holds back, which are not in the list. */
  readonly waiting: number;
  readonly isPaused: boolean;
  /** The job that is next to run. */
  readonly oldest: Buffer | undefined;
}

const QUEUES_PER_CALL = 200;

/** A key of the wrong type counts as an empty queue, so that it cannot hide the others. */
const READ_HEADS = script(
  "reads",
  `local heads = {}
  for index, name in ipairs(ARGV) do
    local key = '${sidekiq.queue("")}' .. name
    local size = tonumber(redis.pcall('LLEN', key)) or 0
    heads[index] = { size, redis.call('SISMEMBER', '${sidekiq.paused}', name), size > 0 and redis.call('LINDEX', key, -1) }
  end
  return heads`,
);

/** In order of name. A paused queue is listed even when it has been cleared, or it could not be found to resume. */
export async function queueNames(connection: Connection): Promise<string[]> {
  const names = await Promise.all([members(connection, sidekiq.queues), members(connection, sidekiq.paused)]);
  return [...new Set(names.flat())].toSorted();
}

export async function readQueueHeads(connection: Connection, names: readonly string[]): Promise<QueueHead[]> {
  const waiting = new Map<string, number>();
  for (const row of await countWaiting(connection)) waiting.set(row.queue, (waiting.get(row.queue) ?? 0) + row.waiting);

  const heads: QueueHead[] = [];
  while (heads.length < names.length) {
    const some = names.slice(heads.length, heads.length + QUEUES_PER_CALL);
    const reply = await connection.run<[number, number, Buffer | null][]>(READ_HEADS, some, { bytes: true });
    for (const [index, [size, paused, oldest]] of reply.entries()) {
      const name = some[index]!;
      heads.push({ name, size, waiting: waiting.get(name) ?? 0, isPaused: paused === 1, oldest: oldest ?? undefined });
    }
  }
  return heads;
}

/** A script, because Redis refuses a plain SADD when it is full. */
const SET_PAUSED = script("moves", `return redis.call(ARGV[1], '${sidekiq.paused}', ARGV[2])`);

/** Says whether that was a change. */
export async function setPaused(connection: Connection, name: string, isPaused: boolean): Promise<boolean> {
  return (await connection.run(SET_PAUSED, [isPaused ? "SADD" : "SREM", name])) === 1;
}

const REMOVE = new Carrier(
  "moves",
  `local job, index = { queue = take(), payload = take() }, tonumber(take())
  local key = '${sidekiq.queue("")}' .. job.queue
  local removed = redis.call('LREM', key, index * 2 < redis.call('LLEN', key) and 1 or -1, job.payload)
  if removed == 1 then apply_all(take_effects(), job) end
  return removed`,
);

/** Redis has to search for the job, and `index`, where it was last seen, tells it which end to start from. */
export async function removeQueued(
  connection: Connection,
  queue: string,
  { bytes, index }: { readonly bytes: Buffer; readonly index: number },
  effects: readonly Effect[] | undefined,
): Promise<boolean> {
  return (await REMOVE.run(connection, new Arguments().add(queue, bytes, String(index)).addEffects(effects))) === 1;
}
