import { setMaxListeners } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import type { Client } from "../client/client.js";
import { config } from "../client/config.js";
import type { Feature, Plugin, Routine, Worker } from "../job/feature.js";
import type { Registry } from "../job/registry.js";
import type { Run } from "../job/run.js";
import { log, logger } from "../logging/logger.js";
import { withoutScope } from "../logging/scope.js";
import { Connection } from "../redis/connection.js";
import { recordCrashes } from "../redis/crashes.js";
import type { Effect } from "../redis/effects.js";
import type { Claim } from "../redis/exchange.js";
import { beat, clearHeartbeat } from "../redis/heartbeat.js";
import type { Renewal } from "../redis/lease.js";
import { assertSupported, evictionWarning, readServerInfo } from "../redis/server-info.js";
import { describeTarget } from "../redis/settings.js";
import { Deadline } from "./deadline.js";
import type { Execution } from "./execution.js";
import { Fetcher } from "./fetcher.js";
import { healthOf, type Health } from "./health.js";
import { beatOf, describeProcess, newIdentity } from "./heartbeat.js";
import { Lease } from "./lease.js";
import { Ledger } from "./ledger.js";
import { Manager } from "./manager.js";
import type { ServerSettings } from "./options.js";
import { Outage } from "./outage.js";
import { Quarantine } from "./quarantine.js";
import { recover } from "./recovery.js";
import { callHook } from "./report.js";
import { startRoutine } from "./routine.js";
import { promoteDue, SCHEDULER_POLL_MS } from "./scheduler.js";
import { catchStrays } from "./strays.js";

const LONGEST_BEAT_MS = 5_000;

/** The end of the shutdown timeout that is kept for aborted jobs to clean up, and for putting them back. */
const LAST_MOMENTS_MS = 500;

/** What Redis gets for the last writes, even when the shutdown timeout is already spent. */
const LAST_WRITES_MS = 1_000;

/** A worker inside this process. */
export interface Server {
  /** `hostname:pid:nonce`, as on Sidekiq's Busy page. */
  readonly identity: string;
  /** Resolves once it has stopped, whether by `stop` or from Sidekiq's Web UI. */
  readonly stopped: Promise<void>;
  /** Fetches no more jobs. Those that are running go on. */
  quiet(): void;
  /** Goes quiet, waits for the running jobs up to the timeout, puts the rest back, and closes its connections. */
  stop(): Promise<void>;
  health(): Health;
}

/** Puts a worker's parts together, and takes them through boot, quiet and stop. */
export class Launcher implements Server, Worker {
  readonly identity = newIdentity();
  readonly client: Client;
  readonly registry: Registry;
  readonly queues: readonly string[];
  readonly concurrency: number;
  readonly stopped: Promise<void>;

  readonly #settings: ServerSettings;
  readonly #features: readonly Feature[];
  /** Exchanges have a connection to themselves, so that a large push cannot hold up an acknowledgement. */
  readonly #connection: Connection;
  readonly #ledger: Ledger;
  readonly #manager: Manager;
  readonly #fetcher: Fetcher;
  readonly #outage = new Outage();
  readonly #stopping = new AbortController();
  readonly #plugins: Plugin[] = [];
  readonly #routines: Routine[] = [];
  readonly #recovering = new Set<string>();
  #lease: Lease | undefined;
  #heartbeat: Routine | undefined;
  #releaseStrays: (() => void) | undefined;
  #quieted: Promise<unknown> | undefined;

  constructor(settings: ServerSettings, features: readonly Feature[]) {
    const { client, registry, queues, concurrency, leaseMs } = (this.#settings = settings);
    this.#features = features;
    this.client = client;
    this.registry = registry;
    this.queues = queues.map(({ name }) => name);
    this.concurrency = concurrency;
    this.#connection = new Connection(client.connection.settings);
    const ledger = (this.#ledger = new Ledger(this.#connection, this.identity));
    const manager = (this.#manager = new Manager({
      host: this,
      registry,
      features,
      ledger,
      concurrency,
      changed: () => this.#fetcher.wake(),
    }));
    const member = { queues: this.queues, classes: registry.names };
    this.#fetcher = new Fetcher({
      settings: this.#connection.settings,
      queues,
      member,
      leaseMs,
      ledger,
      manager,
      outage: this.#outage,
    });
    setMaxListeners(0, this.stopping);
    this.stopped = new Promise((resolve) => {
      this.stopping.addEventListener("abort", () => resolve(withoutScope(() => this.#shutDown())));
    });
  }

  get stopping(): AbortSignal {
    return this.#stopping.signal;
  }

  async start(): Promise<void> {
    const { settings } = this.#connection;
    this.#lease = new Lease({ settings, identity: this.identity, leaseMs: this.#settings.leaseMs }, (renewal) =>
      this.#heard(renewal),
    );
    try {
      await this.#boot();
    } catch (error) {
      await this.#release(new Deadline(LAST_WRITES_MS));
      throw error;
    }
    const { queues, concurrency, identity } = this;
    logger.info({ identity, queues, concurrency, redis: describeTarget(settings), db: settings.db }, "ready");
    this.#fetcher.start();
  }

  quiet(): void {
    if (this.#quieted) return;
    this.#manager.slots.hold();
    this.#fetcher.quiet();
    logger.info("quiet");
    this.#quieted = callHook(() => config.onQuiet?.(), { during: "onQuiet" });
    this.#heartbeat?.wake();
  }

  stop(): Promise<void> {
    this.quiet();
    this.#stopping.abort();
    return this.stopped;
  }

  /** Acts on one of Sidekiq's signals, by its name without "SIG". */
  signal(name: string): void {
    if (name === "TSTP") this.quiet();
    else if (name === "TERM" || name === "INT") void this.stop();
    else if (name === "TTIN") this.#logRunning();
  }

  health(): Health {
    return healthOf({
      fetcher: this.#fetcher,
      manager: this.#manager,
      outage: this.#outage,
      settings: this.#settings,
      isQuiet: this.#quieted !== undefined,
    });
  }

  running(): Iterable<Run> {
    return this.#manager.running;
  }

  lendSlot(run: Run): () => void {
    return this.#manager.lendSlot(run);
  }

  fetchThrough(source: Effect | undefined): void {
    this.#fetcher.fetchThrough(source);
  }

  restQueue(queue: string, milliseconds: number): void {
    this.#fetcher.rest(queue, milliseconds);
  }

  every(name: string, pauseMs: number, task: () => Promise<number | void>): Routine {
    const routine = withoutScope(() => startRoutine(pauseMs, task, (thrown) => this.#failed(thrown, name)));
    this.#routines.push(routine);
    return routine;
  }

  async #boot(): Promise<void> {
    const info = await readServerInfo(this.#connection);
    assertSupported(this.#connection, info);
    const warning = evictionWarning(info);
    if (warning) logger.warn(warning);

    await config.onStartup?.();
    for (const feature of this.#features) {
      const plugin = await feature.start?.(this);
      if (plugin) this.#plugins.push(plugin);
    }
    for (const plugin of [...this.#plugins, this.#quarantine()]) this.#manager.use(plugin);
    await this.#fetcher.join();
    this.#releaseStrays = catchStrays();

    await new Promise<void>((beaten) => {
      const description = describeProcess(this.identity, this.#settings);
      this.#heartbeat = this.every("the heartbeat", Math.min(this.#settings.leaseMs / 3, LONGEST_BEAT_MS), () =>
        this.#beat(description).finally(beaten),
      );
    });
    this.every("promoting scheduled jobs", SCHEDULER_POLL_MS, () => promoteDue(this.client.connection));
  }

  #quarantine(): Plugin {
    const manager = this.#manager;
    const quarantine = new Quarantine({
      patienceMs: 2 * this.#settings.leaseMs,
      isQuiet: () => this.#quieted !== undefined,
      busy: () => manager.slots.busy,
      hasUnwritten: () => this.#ledger.hasUnwritten,
      recordCrashes: (claim, count) => recordCrashes(this.#connection, claim, count),
      adjourn: () => manager.slots.hold(),
    });
    return { admit: (run) => quarantine.admit((run as Execution<Claim>).ticket, () => manager.holdsSlot(run)) };
  }

  #roundTripMs = 0;

  async #beat(info: string): Promise<void> {
    const { running, slots } = this.#manager;
    const vitals = {
      info,
      concurrency: this.concurrency,
      isQuiet: this.#quieted !== undefined,
      roundTripMs: this.#roundTripMs,
      busy: slots.busy,
      running,
    };
    const sentAt = performance.now();
    const signals = await beat(this.client.connection, this.identity, beatOf(vitals));
    this.#roundTripMs = performance.now() - sentAt;
    for (const name of signals) this.signal(name);
    void callHook(() => config.onBeat?.(), { during: "onBeat" });
  }

  #heard({ now, isMember, lapsed }: Renewal): void {
    if (!isMember) this.#fetcher.doubt();
    for (const dead of lapsed) {
      if (this.#recovering.has(dead)) continue;
      this.#recovering.add(dead);
      recover({ connection: this.client.connection, features: this.#features, identity: this.identity }, dead, now)
        .catch((thrown: unknown) => this.#failed(thrown, "recovery"))
        .finally(() => this.#recovering.delete(dead));
    }
  }

  /** The fetch loop is the one that says when Redis is back, so it is sent to look. */
  #failed(thrown: unknown, during: string): void {
    this.#outage.failed(thrown, during);
    if (this.#outage.isOn) this.#fetcher.doubt();
  }

  #logRunning(): void {
    const { running } = this.#manager;
    logger.warn({ jobs: running.size }, "running jobs");
    for (const { scope, startedAt = performance.now() } of running) {
      log(
        { ...scope, logger: undefined },
        "warn",
        { elapsed: Math.round(performance.now() - startedAt) / 1000 },
        "running",
      );
    }
  }

  async #shutDown(): Promise<void> {
    const { timeoutMs } = this.#settings;
    const { running } = this.#manager;
    const lastMoments = Math.min(LAST_MOMENTS_MS, timeoutMs / 4);
    const deadline = new Deadline(Math.max(timeoutMs, LAST_WRITES_MS));
    logger.info({ jobs: running.size }, "stopping");

    if (!(await new Deadline(timeoutMs - lastMoments).until(() => running.size === 0))) {
      logger.warn({ jobs: running.size }, "out of time: aborting the running jobs and putting them back");
      for (const run of [...running].toReversed())
        run.interrupt("The worker is shutting down, and the job will run again");
      await new Deadline(lastMoments / 2).until(() => running.size === 0);
    }
    await deadline.wait(this.#leave(deadline));
    await new Deadline(LAST_WRITES_MS).wait(Promise.all([this.#quieted, ...this.#manager.mourning]));
    await this.#release(new Deadline(LAST_WRITES_MS));
    logger.info("stopped");
  }

  /** Writes the last outcomes and leaves the fleet, trying again until the deadline if Redis is away. */
  async #leave(deadline: Deadline): Promise<void> {
    const manager = this.#manager;
    await this.#fetcher.stop();
    for (let isInDoubt = this.#fetcher.state === "joining"; !deadline.hasPassed; isInDoubt = true) {
      try {
        if (isInDoubt) await this.#fetcher.join();
        manager.giveBack(manager.slots.takeOverdue());
        manager.letGo();
        if (await this.#ledger.close()) return;
      } catch (thrown) {
        this.#outage.failed(thrown, "stopping");
      }
      await sleep(100);
    }
    logger.error("could not leave Redis in time; another worker will recover this one's jobs");
  }

  async #release(deadline: Deadline): Promise<void> {
    this.#connection.destroy();
    this.#fetcher.quiet();
    const tidy = async (): Promise<void> => {
      await Promise.all(this.#routines.map((routine) => routine.stop()));
      await Promise.all(this.#plugins.map((plugin) => callHook(() => plugin.stop?.(), { during: "stopping" })));
      if (this.#heartbeat) await clearHeartbeat(this.client.connection, this.identity);
    };
    await deadline.wait(tidy()).catch((thrown: unknown) => this.#outage.failed(thrown, "stopping"));
    await this.#lease?.stop();
    if (this.#heartbeat) await callHook(() => config.onShutdown?.(), { during: "onShutdown" });
    this.#releaseStrays?.();
  }
}
