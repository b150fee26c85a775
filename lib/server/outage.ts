import { logger } from "../logging/logger.js";
import { RedisError } from "../redis/errors.js";
import { notify, report } from "./report.js";

/** Every part of a worker notices when Redis is away. The log says so once, and once more when it is back. */
export class Outage {
  #since: number | undefined;
  #endedAt = -Infinity;

  /** `timeoutMs` is the deadline of a call to Redis. */
  constructor(private readonly timeoutMs: number) {}

  get isOn(): boolean {
    return this.#since !== undefined;
  }

  failed(thrown: unknown, during: string): void {
    if (!isAbsence(thrown)) return report(thrown, { during });
    if (this.isOn) return;
    this.#since = performance.now();
    logger.error({ err: thrown }, "Redis is unavailable");
    notify(thrown, { during });
  }

  /** Whether this is only the last outage again, from a connection that has taken longer to find that it is dead. */
  isEcho(thrown: unknown): boolean {
    return isAbsence(thrown) && performance.now() - this.#endedAt < 2 * this.timeoutMs;
  }

  succeeded(): void {
    if (this.#since === undefined) return;
    this.#endedAt = performance.now();
    logger.info({ elapsed: Math.round(this.#endedAt - this.#since) / 1000 }, "Redis is back");
    this.#since = undefined;
  }
}

function isAbsence(thrown: unknown): thrown is RedisError {
  return thrown instanceof RedisError && thrown.fault !== "refused";
}
