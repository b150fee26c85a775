import { setTimeout as sleep } from "node:timers/promises";
import { singleton } from "../base/singleton.js";
import { withoutScope } from "../logging/scope.js";
import type { Connection } from "../redis/connection.js";
import { INBOX_SECONDS } from "../redis/results/keys.js";
import { takeNotices } from "../redis/results/notices.js";
import { newJid } from "../wire/jid.js";

const RETRY_MS = 250;

/** How long a blocking call may outlive the last listener. Closing at once would mean connecting for every wait. */
const IDLE_MS = 20;

/** Gets a notice's body. An empty one means "ask again": there is news, or a notice may have been lost. */
export type Listener = (body: Buffer) => void;

const ASK_AGAIN = Buffer.alloc(0);
const inboxes = singleton("inboxes", () => new WeakMap<Connection, Inbox>());

/** Where Redis leaves notices for this process. One blocking call serves all who listen, and needs no pub/sub. */
export class Inbox {
  readonly id = newJid();

  readonly #connection: Connection;
  readonly #listeners = new Map<string, Set<Listener>>();
  #isReading = false;
  #idle: NodeJS.Timeout | undefined;

  static of(connection: Connection): Inbox {
    let inbox = inboxes.get(connection);
    if (!inbox) inboxes.set(connection, (inbox = new Inbox(connection.sideline())));
    return inbox;
  }

  private constructor(connection: Connection) {
    this.#connection = connection;
  }

  /** Gives the function that stops the listening. */
  listen(topic: string, listener: Listener): () => void {
    const listeners = this.#listeners.get(topic) ?? new Set();
    this.#listeners.set(topic, listeners.add(listener));
    if (!this.#isReading) withoutScope(() => void this.#read());
    return () => {
      if (!listeners.delete(listener) || listeners.size > 0) return;
      this.#listeners.delete(topic);
      if (this.#listeners.size === 0) this.#hangUpSoon();
    };
  }

  async #read(): Promise<void> {
    this.#isReading = true;
    while (this.#listeners.size > 0) {
      const askedAt = Date.now();
      const notices = await takeNotices(this.#connection, this.id).catch(() => undefined);
      for (const { topic, body } of notices ?? []) this.#listeners.get(topic)?.forEach((listener) => listener(body));
      // A process that stood still for long may have let its inbox expire.
      if (notices && Date.now() - askedAt < (INBOX_SECONDS * 1000) / 2) continue;
      if (this.#listeners.size > 0) await sleep(RETRY_MS);
      for (const listeners of this.#listeners.values()) listeners.forEach((listener) => listener(ASK_AGAIN));
    }
    this.#isReading = false;
  }

  /** A blocking call keeps the process alive, and only closing its connection ends it. */
  #hangUpSoon(): void {
    const hangUp = (): void => {
      if (this.#isReading && this.#listeners.size === 0) this.#connection.destroy();
    };
    this.#idle = this.#idle?.refresh() ?? withoutScope(() => setTimeout(hangUp, IDLE_MS).unref());
  }
}
