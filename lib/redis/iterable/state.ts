import type { Jid } from "../../wire/values.js";
import type { Connection } from "../connection.js";
import { defineEffect, type Effect } from "../effects.js";
import { fleet } from "../keys.js";
import { NOW_MS, script } from "../script.js";
import { iterationKeys, STATE_SECONDS } from "./keys.js";

/** How far an iterable job has come. Ruby's jobs keep the same state. */
export interface Progress {
  /** How many times the job has begun to run. */
  readonly executions: number;
  /** Seconds, over all of those. */
  readonly runtime: number;
  /** As JSON. Absent until an item is finished. */
  readonly cursor?: string;
  readonly cancelledAt?: Date;
  /** How many items are finished. A job in Ruby does not count them. */
  readonly done?: number;
  readonly total?: number;
}

export interface Checkpoint extends Progress {
  readonly jid: Jid;
}

const KEYS = `local state, counts = '${iterationKeys.state("")}' .. jid, '${iterationKeys.counts("")}' .. jid`;

const READ = `
local function read(jid)
  ${KEYS}
  local row = redis.call('HMGET', state, 'ex', 'rt', 'c', 'cancelled')
  row[5], row[6] = unpack(redis.call('HMGET', counts, 'done', 'total'))
  return row
end`;

type Row = (string | null)[];

function stateOf([executions, runtime, cursor, cancelled, done, total]: Row): Progress {
  return {
    executions: Number(executions),
    runtime: Number(runtime),
    ...(cursor && cursor !== "null" && { cursor }),
    ...(cancelled && { cancelledAt: new Date(Number(cancelled) * 1000) }),
    ...(done && { done: Number(done) }),
    ...(total && { total: Number(total) }),
  };
}

const READ_ALL = script(
  "reads",
  `${READ}
  local rows = {}
  for index, jid in ipairs(ARGV) do rows[index] = read(jid) end
  return rows`,
);

/** Jobs that have no state, as when they have not started or are over, are left out. */
export async function readProgress(connection: Connection, jids: readonly Jid[]): Promise<Map<Jid, Progress>> {
  const rows = await connection.run<Row[]>(READ_ALL, jids);
  return new Map(rows.flatMap((row, index) => (row.some(Boolean) ? [[jids[index]!, stateOf(row)]] : [])));
}

/** Ruby's API raises on a state without `c`. */
const BEGIN = script(
  "moves",
  `${READ}
  local function begin(jid)
    ${KEYS}
    redis.call('HINCRBY', state, 'ex', 1)
    redis.call('HSETNX', state, 'c', 'null')
    redis.call('HSETNX', state, 'rt', 0)
    redis.call('EXPIRE', state, ${STATE_SECONDS})
    return read(jid)
  end

  local in_flight, rows = ARGV[1], {}
  for index = 2, #ARGV, 2 do
    rows[index / 2] = redis.call('HEXISTS', in_flight, ARGV[index + 1]) == 1 and begin(ARGV[index])
  end
  return rows`,
);

export interface Start {
  readonly jid: Jid;
  readonly slot: string;
}

/**
 * Counts one more run of each job, and gives where it is to go on from. Gives nothing for a job that the worker no
 * longer holds, since the latest run is the one that may save.
 */
export async function beginRuns(
  connection: Connection,
  identity: string,
  starts: readonly Start[],
): Promise<(Progress | undefined)[]> {
  const args = [fleet.inFlight(identity), ...starts.flatMap(({ jid, slot }) => [jid, slot])];
  return (await connection.run<(Row | null)[]>(BEGIN, args)).map((row) => (row ? stateOf(row) : undefined));
}

const SAVE = `
local function save(jid, executions, runtime, cursor, done, total)
  ${KEYS}
  redis.call('HSET', state, 'ex', executions, 'c', cursor, 'rt', runtime)
  redis.call('HSET', counts, 'done', done, 'total', total)
  redis.call('EXPIRE', state, ${STATE_SECONDS})
  redis.call('EXPIRE', counts, ${STATE_SECONDS})
end`;

function argumentsOf({ jid, executions, runtime, cursor = "null", done = 0, total }: Checkpoint): string[] {
  return [jid, String(executions), runtime.toFixed(3), cursor, String(done), String(total ?? "")];
}

/** Only the latest run may write, so that a worker that was given up for dead cannot set the cursor back. */
const SAVE_ALL = script(
  "moves",
  `${SAVE}
  local answers = {}
  for index = 1, #ARGV, 6 do
    local latest, cancelled = unpack(redis.call('HMGET', '${iterationKeys.state("")}' .. ARGV[index], 'ex', 'cancelled'))
    if latest == ARGV[index + 1] then save(unpack(ARGV, index, index + 5)) end
    answers[#answers + 1] = cancelled and 1 or 0
  end
  return answers`,
);

/** Says of each job whether it has been cancelled. */
export async function saveCheckpoints(connection: Connection, checkpoints: readonly Checkpoint[]): Promise<boolean[]> {
  return (await connection.run<number[]>(SAVE_ALL, checkpoints.flatMap(argumentsOf))).map(Boolean);
}

const saveEffect = defineEffect<string[]>("...", `${SAVE} save(...)`);

/** Commits with an outcome, which only the worker that holds the job can write. */
export function saveCheckpoint(checkpoint: Checkpoint): Effect {
  return saveEffect(...argumentsOf(checkpoint));
}

export const forgetState = defineEffect<[jid: Jid]>("jid", `${KEYS} redis.call('UNLINK', state, counts)`);

const CANCEL = script(
  "moves",
  `${NOW_MS}
  local state = '${iterationKeys.state("")}' .. ARGV[1]
  redis.call('HSETNX', state, 'cancelled', math.floor(now_ms() / 1000))
  redis.call('HSETNX', state, 'c', 'null')
  redis.call('EXPIRE', state, ${STATE_SECONDS}, 'NX')`,
);

/** As Ruby's `Sidekiq::Client#cancel!`. It serves for a job in Ruby too. */
export async function cancelIteration(connection: Connection, jid: Jid): Promise<void> {
  await connection.run(CANCEL, [jid]);
}
