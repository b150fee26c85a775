/** Records as Redis holds them. There can be many tasks, so theirs are JSON arrays, which the Ruby file writes too. */

import type { TaskRow } from "../redis/interactions/read-tasks.js";
import type { Row } from "../redis/interactions/save.js";
import { timeOf } from "./mark.js";
import {
  TASK_STATES,
  type Details,
  type InteractionRecord,
  type InteractionState,
  type StoredInteraction,
  type Task,
  type TaskOrigin,
  type TaskProgress,
  type TaskState,
} from "./types.js";

type Maybe<T> = T | null | undefined;
type Origin = [name: string, queue: string, enqueuedAt: number, Maybe<string>, Maybe<number>, Maybe<Details>];
type Progress = [Maybe<number>, Maybe<number>, Maybe<number>, Maybe<number>, Maybe<string>, Maybe<string>];

export function encodeRecord({ key, id, name, user = "", state, details, durationMs, error }: InteractionRecord): Row {
  return { key, id, name, user, state, rest: JSON.stringify({ details, durationMs, error }) };
}

export function decodeRecord(fields: Record<string, string | undefined>): StoredInteraction {
  const { key, id, name, user, state, rest } = fields as unknown as Row;
  const { details, durationMs, error } = JSON.parse(rest) as InteractionRecord;
  const tasks = { total: 0 } as Record<keyof StoredInteraction["tasks"], number>;
  for (const taskState of TASK_STATES) tasks.total += tasks[taskState] = Number(fields[taskState] ?? 0);
  tasks.omitted = Number(fields.omitted ?? 0);
  return {
    id,
    key,
    name,
    user: user || undefined,
    startedAt: timeOf(key),
    details,
    state: state as InteractionState,
    durationMs,
    error,
    tasks,
  };
}

export function encodeOrigin({ name, queue, enqueuedAt, parentJid, dueAt, details }: TaskOrigin): string {
  return compact([name, queue, enqueuedAt.getTime(), parentJid, dueAt?.getTime(), details] satisfies Origin);
}

export function encodeProgress(progress: TaskProgress | undefined): string {
  if (!progress) return "";
  const { startedAt, attempts, durationMs, retryAt, error } = progress;
  if (startedAt && durationMs !== undefined && !error) return `[${startedAt.getTime()},${attempts},${durationMs}]`;
  return compact([startedAt?.getTime(), attempts, durationMs, retryAt?.getTime(), error?.name, error?.message]);
}

export function decodeTask(row: TaskRow): Task {
  const [name, queue, enqueuedAt, parentJid, dueAt, details] = JSON.parse(row.origin) as Origin;
  const [start, attempts, durationMs, retryAt, errorName, message] = JSON.parse(row.progress || "[]") as Progress;
  const state = row.state as TaskState;
  return {
    jid: row.jid,
    name,
    queue,
    state,
    parentJid: parentJid ?? undefined,
    depth: row.depth,
    attempts: attempts ?? 0,
    enqueuedAt: new Date(enqueuedAt),
    dueAt: dateOf(dueAt),
    startedAt: dateOf(Number(row.firstStart) || start),
    finishedAt: start == null || durationMs == null ? undefined : new Date(start + durationMs),
    durationMs: durationMs ?? undefined,
    retryAt: state === "retrying" ? dateOf(retryAt) : undefined,
    error: errorName == null ? undefined : { name: errorName, message: message ?? "" },
    details: details ?? undefined,
  };
}

function compact(values: unknown[]): string {
  while (values.at(-1) === undefined) values.pop();
  return JSON.stringify(values);
}

function dateOf(epochMs: Maybe<number>): Date | undefined {
  return epochMs == null ? undefined : new Date(epochMs);
}
