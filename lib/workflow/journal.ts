import { setTimeout as sleep } from "node:timers/promises";
import type { Connection } from "../redis/connection.js";
import { EVENTS_PER_PAGE, syncJournal, type Write } from "../redis/workflow/journal.js";
import { Inbox } from "../results/inbox.js";
import type { Jid } from "../wire/values.js";
import { Contents, type Ended } from "./contents.js";

export const RETRY_MS = 250;
const WRITES_PER_SYNC = 500;

export interface Follower {
  heard(key: string, ended: Ended): void;
  /** All writes are in Redis, and all events are here. */
  caughtUp(): void;
  /** The workflow was cancelled, or Redis has lost its journal. */
  closed(): void;
}

/** One workflow's journal, kept in step with Redis. Every ending, its own steps' too, comes to it as an event. */
export class Journal extends Contents {
  #writes: Write[] = [];
  #follower: Follower | undefined;
  #stopListening: (() => void) | undefined;
  #isStale = false;
  #syncing: Promise<void> | undefined;

  constructor(
    readonly connection: Connection,
    readonly jid: Jid,
  ) {
    super();
  }

  get isCaughtUp(): boolean {
    return this.#syncing === undefined;
  }

  get isFollowed(): boolean {
    return this.#follower !== undefined;
  }

  /** Makes the writes, and reads all of the journal. */
  async load(writes: readonly Write[] = []): Promise<void> {
    this.#writes.push(...writes);
    while (await this.#exchange(""));
    await this.readFields(this.connection, this.jid);
  }

  follow(follower: Follower | undefined): void {
    this.#follower = follower;
    if (!follower) this.#stopListening?.();
  }

  /** From now on, hears of the events that other processes add. */
  listen(): void {
    if (this.#stopListening) return;
    this.#stopListening = Inbox.of(this.connection).listen(`>${this.jid}`, () => this.sync());
    this.sync();
  }

  write(write: Write): void {
    this.#writes.push(write);
    this.sync();
  }

  sync(): void {
    void this.synced();
  }

  /** Resolves when the journal has caught up, as of now. */
  synced(): Promise<void> {
    this.#isStale = true;
    return (this.#syncing ??= this.#catchUp());
  }

  async #catchUp(): Promise<void> {
    // The writes of one tick go together, and after the pushes of that tick.
    await new Promise((resolve) => queueMicrotask(() => process.nextTick(resolve)));
    while (this.#isStale) {
      this.#isStale = false;
      try {
        if (await this.#exchange(this.#follower && this.#stopListening ? Inbox.of(this.connection).id : ""))
          this.#isStale = true;
      } catch {
        // Writing twice does no harm, and the worker reports the outage.
        if (this.#follower) await sleep(RETRY_MS);
        this.#isStale = this.#follower !== undefined;
      }
    }
    this.#syncing = undefined;
    this.#follower?.caughtUp();
  }

  /** Says whether there is more to write or to read. */
  async #exchange(reader: string): Promise<boolean> {
    const writes = this.#writes.slice(0, WRITES_PER_SYNC);
    const events = await syncJournal(this.connection, { jid: this.jid, cursor: this.cursor, reader }, writes);
    this.#writes = events ? this.#writes.slice(writes.length) : [];
    if (!events) this.#follower?.closed();
    for (const event of events ?? []) {
      const ended = this.apply(event);
      if (ended) this.#follower?.heard(event.key, ended);
    }
    return events?.length === EVENTS_PER_PAGE || this.#writes.length > 0;
  }
}
