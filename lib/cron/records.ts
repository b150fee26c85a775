/** Schedules as seen by a process that has not loaded them, such as the dashboard. */

import { setTimeout as sleep } from "node:timers/promises";
import type { Connection } from "../redis/connection.js";
import { collect, request } from "../redis/cron/requests.js";
import { readSchedules, type StoredSchedule } from "../redis/cron/schedules.js";
import { newJid } from "../wire/jid.js";
import type { Jid } from "../wire/values.js";
import { Timetable } from "./timetable.js";

const PATIENCE_MS = 10_000;
const POLL_MS = 50;

export interface ScheduleRecord {
  readonly id: string;
  readonly name: string;
  readonly expression: string;
  readonly zone: string;
  readonly class: string;
  readonly queue: string;
  /** As JSON. */
  readonly args: string;
  /** Whether a running worker has it. One that none has is listed for as long as a tick could be made up. */
  readonly isActive: boolean;
  readonly nextAt: Date | undefined;
  /** When it last enqueued a job, by a tick or by hand. */
  readonly lastRun: { readonly at: Date; readonly jid: Jid } | undefined;
}

export class ScheduleUnavailableError extends Error {
  override name = "ScheduleUnavailableError";
}

/** By name. The old form of a schedule that a deploy has changed is left out once no worker has it. */
export async function listSchedules(connection: Connection): Promise<ScheduleRecord[]> {
  const { now, stored } = await readSchedules(connection);
  const held = new Set(stored.filter(({ isHeld }) => isHeld).map(({ description }) => description.series));
  return stored
    .filter(({ isHeld, description }) => isHeld || !held.has(description.series))
    .map((each) => recordOf(each, now))
    .toSorted((one, other) => one.name.localeCompare(other.name) || one.id.localeCompare(other.id));
}

function recordOf({ description, isHeld, lastRun }: StoredSchedule, now: number): ScheduleRecord {
  const { series, catchUpMs: _, ...shown } = description;
  const timetable = new Timetable(description.expression, series);
  const nextAt = isHeld ? new Date(timetable.after(now)) : undefined;
  return { ...shown, zone: timetable.zone, isActive: isHeld, nextAt, lastRun };
}

/** Has a worker enqueue the schedule's job, apart from its ticks. Gives null if uniqueness or middleware stopped it. */
export async function runScheduleNow(connection: Connection, id: string): Promise<Jid | null> {
  const jid = newJid();
  if (!(await request(connection, jid, id))) {
    throw new ScheduleUnavailableError("No running worker has this schedule, so nothing was enqueued.");
  }
  const deadline = performance.now() + PATIENCE_MS;
  for (let isLast = false; !isLast;) {
    await sleep(POLL_MS);
    isLast = performance.now() > deadline;
    const answer = await collect(connection, jid, isLast);
    if (answer !== null) return answer === "pushed" ? jid : null;
  }
  throw new ScheduleUnavailableError(
    `No worker with this schedule answered within ${PATIENCE_MS / 1000} s, so nothing was enqueued.`,
  );
}
