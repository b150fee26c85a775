import { config, type Configuration } from "../client/config.js";
import type { Feature, Plugin, Routine } from "../job/feature.js";
import { logger } from "../logging/logger.js";
import { withoutScope } from "../logging/scope.js";
import { assertSupported, evictionWarning, readServerInfo } from "../redis/server-info.js";
import { describeTarget } from "../redis/settings.js";
import { Deadline } from "./deadline.js";
import { Engine } from "./engine.js";
import { healthOf, together, type Health } from "./health.js";
import { Lease } from "./lease.js";
import type { ServerSettings } from "./options.js";
import { startPresence } from "./presence.js";
import { answerProbes } from "./probes/answers.js";
import type { Channel } from "./probes/channel.js";
import { HealthPort } from "./probes/port.js";
import { Quarantine } from "./quarantine.js";
import { callHook } from "./report.js";
import { promoteDue, SCHEDULER_POLL_MS } from "./scheduler.js";
import { drain, leaveFleet } from "./shutdown.js";
import { catchStrays } from "./strays.js";

/** What each last step of stopping gets, even when the shutdown timeout is already spent. */
const LAST_STEP_MS = 1_500;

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

/** Takes a worker through its life: start, quiet and stop. */
export class Launcher implements Server {
  readonly identity: string;
  readonly stopped: Promise<void>;

  readonly #engine: Engine;
  readonly #supervisor: Channel | undefined;
  readonly #stopping = new AbortController();
  readonly #plugins: Plugin[] = [];
  readonly #capsules: Launcher[] = [];
  readonly #hooks: Configuration;
  #lease: Lease | undefined;
  #healthPort: HealthPort | undefined;
  #presence: Routine | undefined;
  #releaseStrays: (() => void) | undefined;
  #onQuiet: Promise<unknown> | undefined;

  /** A worker with a supervisor opens no health port, and answers the supervisor's instead. */
  constructor(settings: ServerSettings, features: readonly Feature[], supervisor?: Channel) {
    const { signal } = this.#stopping;
    this.#engine = new Engine(settings, features, signal);
    this.#supervisor = supervisor;
    this.#hooks = settings.isCapsule ? {} : config;
    this.identity = this.#engine.identity;
    this.stopped = new Promise((resolve) => {
      signal.addEventListener("abort", () => resolve(withoutScope(() => this.#shutDown())));
    });
  }

  async start(): Promise<void> {
    await this.#bootOrRelease();
    // No job runs until every capsule has booted, so that none can hold up the boot or be taken for its failure.
    for (const launcher of [...this.#capsules, this]) launcher.#beginWork();
  }

  quiet(): void {
    const engine = this.#engine;
    if (engine.phase === "quiet") return;
    engine.phase = "quiet";
    engine.manager.slots.hold();
    engine.fetcher.supply.close();
    for (const capsule of this.#capsules) capsule.quiet();
    logger.info("quiet");
    this.#onQuiet = callHook(() => this.#hooks.onQuiet?.(), { during: "onQuiet" });
    this.#presence?.wake();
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
    else if (name === "TTIN") for (const launcher of [this, ...this.#capsules]) launcher.#engine.manager.logRunning();
  }

  health(): Health {
    return together([this, ...this.#capsules].map((launcher) => healthOf(launcher.#engine)));
  }

  async #bootOrRelease(): Promise<void> {
    try {
      await this.#boot();
      await this.#bootCapsules();
    } catch (error) {
      await this.#stopCapsules();
      await this.#release();
      throw error;
    }
  }

  async #boot(): Promise<void> {
    const engine = this.#engine;
    this.#lease = new Lease(engine, this.#supervisor !== undefined);
    await this.#openProbes();

    const info = await readServerInfo(engine.connection);
    assertSupported(engine.connection, info);
    const warning = evictionWarning(info);
    if (warning) logger.warn(warning);

    await this.#hooks.onStartup?.();
    for (const feature of engine.features) {
      const plugin = await feature.start?.(engine);
      if (plugin) this.#plugins.push(plugin);
    }
    this.#plugins.push(new Quarantine(engine));
    for (const plugin of this.#plugins) engine.manager.use(plugin);

    await this.#lease.started;
    await engine.fetcher.join();
    this.#releaseStrays = catchStrays();
    this.#presence = await startPresence(engine, (name) => this.signal(name));
    engine.every("promoting scheduled jobs", SCHEDULER_POLL_MS, () => promoteDue(engine.client.connection));
  }

  async #bootCapsules(): Promise<void> {
    for (const settings of this.#engine.settings.capsules) {
      const capsule = new Launcher(settings, this.#engine.features);
      await capsule.#bootOrRelease();
      this.#capsules.push(capsule);
    }
  }

  #beginWork(): void {
    const { identity, queues, concurrency, connection, fetcher } = this.#engine;
    const { settings } = connection;
    logger.info({ identity, queues, concurrency, redis: describeTarget(settings), db: settings.db }, "ready");
    if (this.#engine.phase === "starting") this.#engine.phase = "working";
    fetcher.start();
  }

  #stopCapsules(): Promise<unknown> {
    return Promise.all(this.#capsules.map((capsule) => capsule.stop()));
  }

  async #openProbes(): Promise<void> {
    const { health, isCapsule } = this.#engine.settings;
    if (isCapsule) return;
    if (health && !this.#supervisor) this.#healthPort = new HealthPort(health);
    const channel = this.#supervisor ?? this.#healthPort;
    const plugins = (): Plugin[] => [this, ...this.#capsules].flatMap((launcher) => launcher.#plugins);
    if (channel) answerProbes(channel, () => this.health(), plugins);
    await this.#healthPort?.listening;
  }

  async #shutDown(): Promise<void> {
    const engine = this.#engine;
    const timeout = new Deadline(engine.settings.timeoutMs);
    const capsulesStopped = this.#stopCapsules();
    await drain(engine);
    await leaveFleet(engine, timeout, LAST_STEP_MS);
    await new Deadline(LAST_STEP_MS).wait(Promise.all([this.#onQuiet, ...engine.manager.mourning]));
    await capsulesStopped;
    await this.#release(timeout);
    logger.info("stopped");
  }

  /** Undoes as much of the boot as took place. */
  async #release(timeout = new Deadline(0)): Promise<void> {
    const engine = this.#engine;
    engine.connection.destroy();
    engine.fetcher.supply.close();
    const tidy = async (): Promise<void> => {
      await engine.stopRoutines();
      const stops = this.#plugins.map(async (plugin) => plugin.stop?.());
      await Promise.all(stops.map((stop) => stop.catch((thrown: unknown) => engine.outage.failed(thrown, "stopping"))));
    };
    await new Deadline(LAST_STEP_MS).wait(tidy());
    await this.#lease?.stop();
    const onShutdown = this.#presence && callHook(() => this.#hooks.onShutdown?.(), { during: "onShutdown" });
    if (onShutdown && !(await timeout.orAtLeast(LAST_STEP_MS).wait(onShutdown)))
      logger.warn("out of time: not waiting for onShutdown");
    await this.#healthPort?.close();
    this.#releaseStrays?.();
  }
}
