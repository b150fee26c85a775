import { once } from "node:events";
import type { Worker as Thread } from "node:worker_threads";
import { report } from "../report.js";
import { startThread } from "../thread.js";
import type { Channel } from "./channel.js";
import type { Listen } from "./http.js";

/** The thread that serves the health port, and the channel to it. */
export class HealthPort implements Channel {
  readonly listening: Promise<unknown>;
  readonly #thread: Thread;

  constructor(listen: Listen) {
    const thread = (this.#thread = startThread(new URL("port-thread.js", import.meta.url), listen));
    this.listening = once(thread, "message").then(() =>
      thread.on("error", (error) => report(error, { during: "serving the health port" })),
    );
  }

  send(message: object): void {
    this.#thread.postMessage(message);
  }

  listen(hear: (message: unknown) => void): void {
    this.#thread.on("message", hear);
  }

  async close(): Promise<void> {
    await this.#thread.terminate();
  }
}
