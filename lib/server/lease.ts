import type { Worker as Thread } from "node:worker_threads";
import type { Engine } from "./engine.js";
import type { LeaseNews, LeaseTerms } from "./lease-thread.js";
import { Recovery } from "./recovery.js";
import { report } from "./report.js";
import { startThread } from "./thread.js";

const RESTART_MS = 1_000;

/** Keeps the lease thread running, and acts on what it learns. */
export class Lease {
  /** Resolves once the thread runs. A job that started sooner could starve it while it loads. */
  readonly started: Promise<unknown>;
  readonly #recovery: Recovery;
  readonly #supervisor: LeaseTerms["supervisor"];
  #thread: Thread;
  #restart: NodeJS.Timeout | undefined;

  constructor(
    private readonly engine: Engine,
    isSupervised: boolean,
  ) {
    this.#supervisor = isSupervised ? { pid: process.ppid, timeoutMs: engine.settings.timeoutMs } : undefined;
    this.#recovery = new Recovery(engine);
    const thread = (this.#thread = this.#start());
    this.started = new Promise((resolve, reject) => {
      const problem = "Cannot start the thread that keeps this worker's lease";
      thread.once("message", resolve).once("error", (cause) => reject(new Error(problem, { cause })));
    });
    this.started.catch(() => {});
  }

  async stop(): Promise<void> {
    clearTimeout(this.#restart);
    this.#thread.removeAllListeners("message").removeAllListeners("error");
    await this.#thread.on("error", () => {}).terminate();
  }

  #start(): Thread {
    const { connection, identity, settings, manager, features } = this.engine;
    const turnstile = manager.slots.turnstile.memory;
    const terms: LeaseTerms = {
      settings: connection.settings,
      identity,
      leaseMs: settings.leaseMs,
      turnstile,
      handedBack: features.flatMap(({ handedBack }) => handedBack ?? []),
      supervisor: this.#supervisor,
    };
    return startThread(new URL("lease-thread.js", import.meta.url), terms)
      .on("message", (news: LeaseNews) => this.#heard(news))
      .on("error", (error) => {
        report(error, { during: "renewing the lease" });
        this.#restart = setTimeout(() => (this.#thread = this.#start()), RESTART_MS);
      });
  }

  #heard(news: LeaseNews): void {
    if (news === "started") return;
    if (!news.isMember) this.engine.fetcher.doubt();
    for (const dead of news.dead) this.#recovery.begin(dead, news.now);
  }
}
