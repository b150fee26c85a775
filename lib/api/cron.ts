import { listSchedules, runScheduleNow, type ScheduleRecord } from "../cron/records.js";
import { connectionOf, type Source } from "./source.js";

export { ScheduleUnavailableError, type ScheduleRecord } from "../cron/records.js";

/** The cron schedules that the workers have loaded. */
export class CronSchedules {
  readonly #source: Source;

  constructor(source: Source = {}) {
    this.#source = source;
  }

  /** In order of name. */
  all(): Promise<ScheduleRecord[]> {
    return listSchedules(connectionOf(this.#source));
  }

  /** Has a worker enqueue its job, apart from its ticks. Gives the jid, or null if uniqueness or middleware stopped it. */
  runNow(id: string): Promise<string | null> {
    return runScheduleNow(connectionOf(this.#source), id);
  }
}
