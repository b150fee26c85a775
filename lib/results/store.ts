import { gather } from "../base/gather.js";
import { singleton } from "../base/singleton.js";
import type { Client } from "../client/client.js";
import { withoutScope } from "../logging/scope.js";
import type { Connection } from "../redis/connection.js";
import type { RedisError } from "../redis/errors.js";
import { cancelRuns } from "../redis/results/cancel.js";
import { readRuns, watchRuns, type RunRecord } from "../redis/results/record.js";
import type { Jid } from "../wire/values.js";
import { CANCELLED } from "./ending.js";
import { notFound } from "./errors.js";
import { Inbox } from "./inbox.js";

const RETRY_MS = 250;

declare module "../client/push.js" {
  interface Backend {
    /** Where a test mode keeps results. */
    readonly runs?: RunStore;
  }
}

/** Where dispatched jobs' records are kept: Redis, or a test mode. */
export interface RunStore {
  /** Calls back once and later, with the job's ending or with why there will be none. Gives the function that stops it. */
  watch(jid: Jid, heard: (ending: Buffer | Error) => void): () => void;
  read(jid: Jid): Promise<RunRecord | undefined>;
  /** False if the job had already ended. */
  cancel(jid: Jid): Promise<boolean>;
  /** Stands in for a workflow's sleep, where time is not real. */
  sleep?(milliseconds: number): Promise<void>;
  /** What to try when a wait times out, if this store knows better than "start a worker". */
  readonly advice?: string;
}

const stores = singleton("run-stores", () => new WeakMap<Connection, RunStore>());

export function storeOf(client: Client): RunStore {
  const store = client.backend.runs ?? stores.get(client.connection);
  return store ?? stores.set(client.connection, new RedisRuns(client.connection)).get(client.connection)!;
}

export function replaceStore(client: Client, store: RunStore): void {
  stores.set(client.connection, store);
}

class RedisRuns implements RunStore {
  readonly #inbox: Inbox;
  readonly #ask: (jid: Jid) => Promise<Buffer | "pending" | "unknown">;
  readonly read: RunStore["read"];

  constructor(private readonly connection: Connection) {
    this.#inbox = Inbox.of(connection);
    this.#ask = gather((jids) => watchRuns(connection, this.#inbox.id, jids));
    this.read = gather((jids) => readRuns(connection, jids));
  }

  watch(jid: Jid, heard: (ending: Buffer | Error) => void): () => void {
    let isOpen = true;
    const stop = (): void => {
      isOpen = false;
      stopListening();
    };
    const end = (ending: Buffer | Error): void => {
      if (!isOpen) return;
      stop();
      heard(ending);
    };
    const ask = (): void => {
      if (!isOpen) return;
      this.#ask(jid).then(
        (answer) => answer === "pending" || end(answer === "unknown" ? notFound(jid) : answer),
        // The job outlasts an outage, and so does the wait for it.
        (error: RedisError) =>
          error.fault === "unavailable" ? withoutScope(() => setTimeout(ask, RETRY_MS).unref()) : end(error),
      );
    };
    const stopListening = this.#inbox.listen(jid, (body) => (body.length > 0 ? end(body) : ask()));
    ask();
    return stop;
  }

  async cancel(jid: Jid): Promise<boolean> {
    return (await cancelRuns(this.connection, [jid], CANCELLED)) > 0;
  }
}
