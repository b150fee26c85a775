import type { Connection } from "../connection.js";
import { sidekiq } from "../keys.js";
import { script } from "../script.js";

export type Counter = "processed" | "failed";

export interface Counters {
  readonly processed: number;
  readonly failed: number;
  readonly scheduledSize: number;
  readonly retrySize: number;
  readonly deadSize: number;
}

const READ = script(
  "reads",
  `local function number(command, key) return tonumber(redis.pcall(command, key)) or 0 end
  return {
    number('GET', '${sidekiq.stat("processed")}'), number('GET', '${sidekiq.stat("failed")}'),
    number('ZCARD', '${sidekiq.schedule}'), number('ZCARD', '${sidekiq.retry}'), number('ZCARD', '${sidekiq.dead}'),
  }`,
);

export async function readCounters(connection: Connection): Promise<Counters> {
  type Reply = [number, number, number, number, number];
  const [processed, failed, scheduledSize, retrySize, deadSize] = await connection.run<Reply>(READ, []);
  return { processed, failed, scheduledSize, retrySize, deadSize };
}

/** The counter's value on each of the days (YYYY-MM-DD). */
export async function readDaily(connection: Connection, counter: Counter, days: readonly string[]): Promise<number[]> {
  const values = await connection.call<(string | null)[]>(["MGET", ...days.map((day) => sidekiq.stat(counter, day))]);
  return values.map((value) => Number(value) || 0);
}

export async function resetCounters(connection: Connection, counters: readonly Counter[]): Promise<void> {
  await connection.call(["MSET", ...counters.flatMap((counter) => [sidekiq.stat(counter), "0"])]);
}
