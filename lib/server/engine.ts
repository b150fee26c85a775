import { setMaxListeners } from "node:events";
import type { Client } from "../client/client.js";
import type { Feature, Routine, Worker, Picker } from "../job/feature.js";
import type { Registry } from "../job/registry.js";
import type { Run } from "../job/run.js";
import { withoutScope } from "../logging/scope.js";
import { Connection } from "../redis/connection.js";
import type { Effect } from "../redis/effects.js";
import { Fetcher } from "./fetcher.js";
import { newIdentity } from "./heartbeat.js";
import { Ledger } from "./ledger.js";
import { Manager } from "./manager.js";
import type { ServerSettings } from "./options.js";
import { Outage } from "./outage.js";
import { startRoutine } from "./routine.js";

/**
 * A worker's moving parts, wired together: the fetcher brings jobs in, the manager runs them, and the ledger keeps
 * their outcomes until Redis has them. Plugins see it as a `Worker`.
 */
export class Engine implements Worker {
  readonly identity = newIdentity();
  readonly client: Client;
  readonly registry: Registry;
  readonly queues: readonly string[];
  readonly concurrency: number;
  readonly isEmbedded: boolean;
  readonly hasHealthPort: boolean;

  /** Exchanges have a connection to themselves, so that a large push cannot hold up an acknowledgement. */
  readonly connection: Connection;
  readonly ledger: Ledger;
  readonly manager: Manager;
  readonly fetcher: Fetcher;
  readonly outage: Outage;
  /** It only ever moves on to a later one of these. */
  phase: "starting" | "working" | "quiet" = "starting";

  readonly #routines: Routine[] = [];

  constructor(
    readonly settings: ServerSettings,
    readonly features: readonly Feature[],
    readonly stopping: AbortSignal,
  ) {
    const { client, registry, queues, concurrency, leaseMs } = settings;
    this.client = client;
    this.registry = registry;
    this.queues = queues.map(({ name }) => name);
    this.concurrency = concurrency;
    this.isEmbedded = settings.isEmbedded;
    this.hasHealthPort = settings.health !== undefined;
    setMaxListeners(0, stopping);

    const redis = client.connection.settings;
    this.connection = new Connection(redis);
    const outage = (this.outage = new Outage(redis.timeoutMs));
    const ledger = (this.ledger = new Ledger(this.connection, this.identity));
    const changed = (): void => this.fetcher.wake();
    const manager = (this.manager = new Manager({ host: this, registry, features, ledger, concurrency, changed }));
    const member = { queues: this.queues, classes: registry.names, leaseMs };
    this.fetcher = new Fetcher({ settings: redis, queues, member, ledger, manager, outage });
  }

  running(): Iterable<Run> {
    return this.manager.running;
  }

  lendSlot(run: Run): () => void {
    return this.manager.lendSlot(run);
  }

  pickFrom(queue: string, picker: Picker | undefined): void {
    this.fetcher.supply.pickFrom(queue, picker);
  }

  fetchThrough(source: Effect | undefined): void {
    this.fetcher.supply.fetchThrough(source);
  }

  screenWith(screen: Effect | undefined): void {
    this.fetcher.supply.screen = screen;
  }

  restQueue(queue: string, milliseconds: number): void {
    this.fetcher.supply.rest(queue, milliseconds);
  }

  every(name: string, pauseMs: number, task: () => Promise<number | void>): Routine {
    const routine = withoutScope(() => startRoutine(pauseMs, task, (thrown) => this.failed(thrown, name)));
    this.#routines.push(routine);
    return routine;
  }

  async stopRoutines(): Promise<void> {
    await Promise.all(this.#routines.map((routine) => routine.stop()));
  }

  /** Some background work has failed. The fetch loop is the one that says when Redis is back, so it is sent to look. */
  failed(thrown: unknown, during: string): void {
    const isEcho = this.outage.isEcho(thrown);
    if (!isEcho) this.outage.failed(thrown, during);
    if (isEcho || this.outage.isOn) this.fetcher.doubt();
  }
}
