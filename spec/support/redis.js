// A private redis-server on a free loopback port. REDIS_SERVER names another binary.
//
//   const redis = useRedis();            // in a `describe`: empty, and ts-sidekiq's, for each test
//   const other = await startRedis({ args: ["--appendonly", "yes"] });   // in a test
//
//   redis.url;                           // also .port, .dir and .process
//   await redis.client.lLen("queue:default");   // a plain node-redis client
//   await redis.stop();                  // saves its data first; kill() does not
//   await redis.restart();               // on the same port; { keepData: false } comes back empty
//
// Options: `args` for the server, `config` (the text of its redis.conf, as `--sentinel` needs) and
// `client` (node-redis options for `redis.client`, such as `password`).
import { mkdir, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { createClient } from "redis";
import { onCleanup } from "./cleanup.js";
import { tempDir } from "./files.js";
import { freePort, HOST } from "./port.js";
import { spawnProcess } from "./process.js";

const READY = /ready to accept connections|sentinel id is/i;

export async function startRedis(options) {
  const redis = new RedisServer(options);
  await redis.start();
  return redis;
}

/**
 * Each test gets a new server on the same port, so no key, script, user or setting outlives it.
 * `configure` adds to what ts-sidekiq's `configure` is given; `false` leaves ts-sidekiq unloaded.
 */
export function useRedis({ configure = {}, ...options } = {}) {
  const redis = new RedisServer(options);
  beforeEach("start Redis", async () => {
    await redis.start();
    if (configure) {
      const sidekiq = await import("ts-sidekiq");
      sidekiq.configure({ ...configure, redis: { url: redis.url, ...configure.redis } });
    }
  });
  afterEach("close ts-sidekiq", async () => {
    if (configure) await (await import("ts-sidekiq")).close();
  });
  return redis;
}

class RedisServer {
  #options;

  constructor(options = {}) {
    this.#options = options;
  }

  get url() {
    if (!this.port) throw new Error("This Redis has not started: read its url inside a test");
    return `redis://${HOST}:${this.port}`;
  }

  async start() {
    this.port ??= await freePort();
    this.dir = await tempDir({ "redis.conf": this.#options.config ?? "" });
    this.client ??= this.#createClient();
    onCleanup(() => this.#disconnect());
    await this.#launch();
  }

  async stop() {
    this.#disconnect();
    await this.process.stop();
  }

  async kill() {
    this.#disconnect();
    await this.process.kill();
  }

  async restart({ keepData = true } = {}) {
    await this.stop();
    if (!keepData) {
      await rm(this.dir, { recursive: true });
      await mkdir(this.dir);
      await writeFile(join(this.dir, "redis.conf"), this.#options.config ?? "");
    }
    await this.#launch();
  }

  async #launch() {
    // A save point that is never reached: Redis then writes its snapshot on SIGTERM only.
    const settings = { port: this.port, bind: HOST, dir: this.dir, save: "1000000 1" };
    this.process = spawnProcess(process.env.REDIS_SERVER || "redis-server", [
      join(this.dir, "redis.conf"),
      ...Object.entries(settings).flatMap(([name, value]) => [`--${name}`, String(value)]),
      ...(this.#options.args ?? []),
    ]);
    await this.process.waitForLine(READY);
    await this.client.connect();
  }

  #createClient() {
    // Reconnects after a CLIENT KILL, but gives up at once on a refusal such as a wrong password.
    const reconnectStrategy = (_, error) => (/^[A-Z]{3,} /.test(error.message) ? error : 20);
    const options = { url: this.url, socket: { reconnectStrategy }, ...this.#options.client };
    return createClient(options).on("error", () => {});
  }

  #disconnect() {
    if (this.client.isOpen) this.client.destroy();
  }
}
