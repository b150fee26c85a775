import { logger } from "../logging/logger.js";
import { RedisError } from "../redis/errors.js";
import { notify, report } from "./report.js";

/** Every part of a worker notices when Redis is away. The log says so once, and once more when it is back. */
export class Outage {
  #since: number | undefined;

  get isOn(): boolean {
    return this.#since !== undefined;
  }

  failed(thrown: unknown, during: string): void {
    if (!(thrown instanceof RedisError) || thrown.fault === "refused") return report(thrown, { during });
    if (this.isOn) return;
    this.#since = performance.now();
    logger.error({ err: thrown }, "Redis is unavailable");
    notify(thrown, { during });
  }

  succeeded(): void {
    if (this.#since === undefined) return;
    logger.info({ elapsed: Math.round(performance.now() - this.#since) / 1000 }, "Redis is back");
    this.#since = undefined;
  }
}
