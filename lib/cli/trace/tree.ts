import { TASK_STATES, type RecordedError, type StoredInteraction, type Task } from "../../interactions/types.js";

export function headingOf(record: StoredInteraction): string[] {
  const { name, user, state, durationMs, error, id, key, startedAt, details, tasks } = record;
  const counts = [...TASK_STATES, "omitted" as const]
    .filter((one) => tasks[one] > 0)
    .map((one) => `${tasks[one]} ${one}`);
  return [
    columns(name, user && `by ${user}`, state, durationMs !== undefined && `in ${span(durationMs)}`, errorText(error)),
    columns(
      startedAt.toISOString(),
      `request_id=${id}`,
      `key=${key}`,
      Object.keys(details).length > 0 && JSON.stringify(details),
    ),
    counts.length === 0 ? "no jobs" : `${tasks.total} ${tasks.total === 1 ? "job" : "jobs"}: ${counts.join(", ")}`,
  ];
}

/** `+1.2s` is when it started, counted from the start of its interaction. */
export function rowOf(task: Task, depth: number, { startedAt: zero }: StoredInteraction): string {
  const { name, jid, queue, state, startedAt, durationMs, attempts, retryAt, dueAt, error } = task;
  const next = state === "scheduled" ? dueAt : retryAt;
  return columns(
    `${"  ".repeat(depth)}- ${name}`,
    jid,
    state,
    `queue=${queue}`,
    startedAt && `+${span(Math.max(0, startedAt.getTime() - zero.getTime()))}`,
    durationMs !== undefined && `took ${span(durationMs)}`,
    attempts > 1 && `${attempts} attempts`,
    next && `due ${next.toISOString()}`,
    errorText(error),
  );
}

function columns(...parts: (string | false | undefined)[]): string {
  return parts.filter(Boolean).join("  ");
}

function errorText(error: RecordedError | undefined): string | undefined {
  return error && `${error.name}: ${error.message}`;
}

function span(milliseconds: number): string {
  if (milliseconds < 1_000) return `${Math.round(milliseconds)}ms`;
  const [size, unit] =
    milliseconds < 120_000 ? [1_000, "s"] : milliseconds < 7_200_000 ? [60_000, "m"] : [3_600_000, "h"];
  return `${(milliseconds / size).toFixed(1)}${unit}`;
}
