import { Worker as Thread } from "node:worker_threads";
import type { Renewal } from "../redis/lease.js";
import type { LeaseTerms } from "./lease-thread.js";
import { report } from "./report.js";

const RESTART_MS = 1_000;

/** Keeps the lease thread running. `heard` gets the renewals that call for action. */
export class Lease {
  #thread: Thread | undefined;
  #restart: NodeJS.Timeout | undefined;

  constructor(
    private readonly terms: LeaseTerms,
    private readonly heard: (renewal: Renewal) => void,
  ) {
    this.#start();
  }

  async stop(): Promise<void> {
    clearTimeout(this.#restart);
    await this.#thread
      ?.removeAllListeners()
      .on("error", () => {})
      .terminate();
  }

  #start(): void {
    // It needs none of the application's preloaded modules, and almost no heap.
    this.#thread = new Thread(new URL("lease-thread.js", import.meta.url), {
      workerData: this.terms,
      execArgv: [],
      resourceLimits: { maxYoungGenerationSizeMb: 2 },
    });
    this.#thread.on("message", this.heard).on("error", (error) => {
      report(error, { during: "renewing the lease" });
      this.#restart = setTimeout(() => this.#start(), RESTART_MS);
    });
  }
}
