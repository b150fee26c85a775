import { setMaxListeners } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { logger } from "../logging/logger.js";
import { Deadline } from "../server/deadline.js";
import { serveProbes, type Listen } from "../server/probes/http.js";
import { Child } from "./child.js";

const FIRST_DELAY_MS = 100;
const LONGEST_DELAY_MS = 30_000;

/** A worker that has run for this long was not failing, and is replaced at once. */
const SETTLED_MS = 5_000;
const MOST_FAILED_BOOTS = 5;

/** A process that a job left behind can hold a worker's output open for ever. */
const LAST_OUTPUT_MS = 1_000;

/** Runs `count` workers until it is told to stop, and gives the exit status. */
export async function supervise(count: number, health: Listen | undefined): Promise<number> {
  const supervisor = new Supervisor();
  process.on("SIGTERM", () => supervisor.stop()).on("SIGINT", () => supervisor.stop());
  process.on("SIGTSTP", () => supervisor.quiet()).on("SIGTTIN", () => supervisor.logRunning());
  process.stdout.on("error", () => {});
  if (health) await serveProbes(health, () => [...supervisor.children]);
  return supervisor.run(count);
}

class Supervisor {
  readonly children = new Set<Child>();
  /** Aborts at quiet, since a new worker would take jobs. */
  readonly #replacing = new AbortController();
  #status = 0;

  async run(count: number): Promise<number> {
    setMaxListeners(0, this.#replacing.signal);
    // The first boots alone, so that a mistake in the jobs or the flags is told once, and at once.
    const first = this.#start();
    const others = (await first.booted) && !this.#isQuiet ? Array.from({ length: count - 1 }, () => this.#start()) : [];
    if (!first.isReady && !this.#isQuiet) this.#fail();
    else logger.info({ processes: count }, "supervising");

    await Promise.all([first, ...others].map((child) => this.#keepRunning(child)));
    return this.#status;
  }

  quiet(): void {
    this.#replacing.abort();
    for (const child of this.children) {
      // One that is still booting has no jobs to finish, and TSTP could suspend it.
      if (child.isReady) child.signal("SIGTSTP");
      else child.stop();
    }
  }

  stop(): void {
    this.#replacing.abort();
    for (const child of this.children) child.stop();
  }

  logRunning(): void {
    for (const child of this.children) if (child.isReady) child.signal("SIGTTIN");
  }

  get #isQuiet(): boolean {
    return this.#replacing.signal.aborted;
  }

  #start(): Child {
    const child = new Child();
    this.children.add(child);
    return child;
  }

  #fail(): void {
    this.#status = 1;
    this.stop();
  }

  /** Replaces a worker whenever it ends, and for whatever reason: a job can call `process.exit(0)`. */
  async #keepRunning(first: Child): Promise<void> {
    let shortLives = 0;
    let failedBoots = 0;
    for (let child = first; ; child = this.#start()) {
      const hasBooted = await child.booted;
      const settled = new Deadline(SETTLED_MS);
      const { code, signal } = await child.ended;
      this.children.delete(child);
      await new Deadline(LAST_OUTPUT_MS).wait(child.closed);
      if (this.#isQuiet) {
        if (hasBooted && code !== 0) this.#status = 1;
        return;
      }

      if (hasBooted) failedBoots = 0;
      else if (!(await this.#isRedisAway()) && ++failedBoots >= MOST_FAILED_BOOTS) {
        logger.fatal({ attempts: failedBoots }, "a worker keeps failing to boot; stopping them all");
        return this.#fail();
      }
      shortLives = hasBooted && settled.hasPassed ? 0 : shortLives + 1;
      const delayMs = shortLives === 0 ? 0 : Math.min(FIRST_DELAY_MS * 2 ** (shortLives - 1), LONGEST_DELAY_MS);
      logger.warn({ worker: child.pid, code, signal, delay: delayMs / 1000 }, "a worker ended, and will be replaced");
      await sleep(delayMs, undefined, { signal: this.#replacing.signal }).catch(() => {});
      if (this.#isQuiet) return;
    }
  }

  /** No worker can boot then, and the others must not be stopped while they have outcomes to write. */
  async #isRedisAway(): Promise<boolean> {
    const verdicts = await Promise.all([...this.children].map((child) => child.verdict()));
    return verdicts.some(({ state }) => state === "redis unavailable");
  }
}
