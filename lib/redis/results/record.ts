/** Writes and reads of a dispatched job's record. */

import type { Jid } from "../../wire/values.js";
import type { Connection } from "../connection.js";
import { defineEffect } from "../effects.js";
import type { Arg } from "../link.js";
import { NOW_MS, script } from "../script.js";
import { results } from "./keys.js";
import { ADVANCE, FINISH, OPEN, WATCH } from "./lua.js";

export type State = "scheduled" | "queued" | "running" | "retrying" | "done" | "failed" | "cancelled";

export interface RunRecord {
  readonly state: State;
  /** The job's class. */
  readonly name?: string;
  /** When a job that is scheduled or retrying is due, in epoch milliseconds. */
  readonly dueAt?: number;
  /** JSON. */
  readonly progress?: string;
  readonly ending?: Buffer;
}

/** A guard before it may name a first waiter, as `job.waiter`. */
export const openRecord = defineEffect<[name: string]>("class", `${OPEN} open(job.jid, class, job.at, job.waiter)`);

/** `due` is in epoch seconds, or "". */
export const advanceRecord = defineEffect<[jid: Jid, state: State, due: string]>(
  "jid, state, due",
  `${ADVANCE} advance(jid, state, due)`,
);

export const finishRecord = defineEffect<[jid: Jid, state: State, ending: Arg, ttlSeconds: string]>(
  "...",
  `${FINISH}
  local list = { ... }
  for index = 1, #list, 4 do attempt(finish, unpack(list, index, index + 3)) end`,
  0,
);

const REPORT = `
local function report(jid, progress)
  local run = '${results.run("")}' .. jid
  if redis.call('HGET', run, 'state') == 'running' then redis.call('HSET', run, 'progress', progress) end
end`;

export const recordProgress = defineEffect<[jid: Jid, progress: string]>(
  "jid, progress",
  `${REPORT} report(jid, progress)`,
);

const REPORT_ALL = script("moves", `${REPORT} for index = 1, #ARGV, 2 do report(ARGV[index], ARGV[index + 1]) end`);

/** Takes a jid, then its progress, for each job. */
export async function writeProgress(connection: Connection, reports: readonly string[]): Promise<void> {
  await connection.run(REPORT_ALL, reports);
}

const WATCH_ALL = script(
  "moves",
  `${WATCH}
  local inbox, answers = ARGV[1], {}
  for index = 2, #ARGV do answers[index - 1] = watch(ARGV[index], inbox) end
  return answers`,
);

/** Gives each job's ending if it has one, and otherwise has the inbox told when it does. */
export async function watchRuns(
  connection: Connection,
  inbox: string,
  jids: readonly Jid[],
): Promise<(Buffer | "pending" | "unknown")[]> {
  const answers = await connection.run<(Buffer | 0 | 1)[]>(WATCH_ALL, [inbox, ...jids], { bytes: true });
  return answers.map((answer) => (answer === 1 ? "pending" : answer === 0 ? "unknown" : answer));
}

const READ = script(
  "reads",
  `${NOW_MS}
  local with_value, records = ARGV[1] == 'value', {}
  for index = 2, #ARGV do
    local run = '${results.run("")}' .. ARGV[index]
    local state, due, progress, class = unpack(redis.call('HMGET', run, 'state', 'due', 'progress', 'class'))
    if state == 'scheduled' and due * 1000 <= now_ms() then state = 'queued' end
    records[index - 1] = { state, due, progress, class, (with_value or state ~= 'done') and redis.call('HGET', run, 'ending') }
  end
  return records`,
);

/** A result can be large, so the ending of a job that is done is read only `withValue`. */
export async function readRuns(
  connection: Connection,
  jids: readonly Jid[],
  withValue: boolean = false,
): Promise<(RunRecord | undefined)[]> {
  const rows = await connection.run<(Buffer | null)[][]>(READ, [withValue ? "value" : "", ...jids], { bytes: true });
  return rows.map(([stateBytes, due, progress, name, ending]) => {
    const state = stateBytes?.toString() as State | undefined;
    if (!state) return undefined;
    const dueAt = state === "scheduled" || state === "retrying" ? Number(due?.toString()) * 1000 : 0;
    return {
      state,
      name: name?.toString(),
      dueAt: dueAt || undefined,
      progress: progress?.toString(),
      ending: ending ?? undefined,
    };
  });
}

/** A workflow that sleeps is in the schedule too, but counts as running. */
export const rescheduleRecord = defineEffect<[jid: Jid, due: string]>(
  "jid, due",
  `${ADVANCE}
  local state = redis.call('HGET', '${results.run("")}' .. jid, 'state')
  if state == 'scheduled' or state == 'retrying' then advance(jid, state, due) end`,
);
