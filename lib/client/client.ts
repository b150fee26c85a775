import * as v from "valibot";
import { singleton } from "../base/singleton.js";
import { optionsSchema, validate } from "../base/validate.js";
import { currentScope } from "../logging/scope.js";
import { Connection } from "../redis/connection.js";
import { redisOptionsSchema, resolveSettings, type RedisOptions } from "../redis/settings.js";
import type { Jid } from "../wire/values.js";
import { Batcher } from "./batcher.js";
import { enqueueBulk } from "./bulk.js";
import { config } from "./config.js";
import { enqueue, underWay } from "./enqueue.js";
import { readBulkItem, readItem, type BulkItem, type Item } from "./item.js";
import type { Backend } from "./push.js";

export interface ClientOptions {
  redis?: RedisOptions;
}

interface Clients {
  /** One for each Redis, however many clients name it, so that a module that is evaluated again connects no more. */
  readonly batchers: Map<string, Batcher>;
  configured?: { redis: RedisOptions | undefined; client: Client };
  standIn?: Backend;
}

const clients = singleton("clients", (): Clients => ({ batchers: new Map() }));
const clientSchema = optionsSchema({ redis: v.optional(redisOptionsSchema) });

/** Pushes to one Redis. It connects on first use, and does not keep the process alive. */
export class Client {
  readonly #options: RedisOptions | undefined;
  #batcher: Batcher | undefined;

  constructor(options: ClientOptions = {}) {
    this.#options = validate(clientSchema, options, "new Client").redis;
    if (this.#options) resolveSettings(this.#options);
  }

  /** Pushes one job of any class. */
  async push(item: Item): Promise<Jid | null> {
    const { template, args, dueAt } = readItem(item, "push");
    return enqueue(this, template, args, dueAt);
  }

  /** Pushes a job for each list of arguments in `args`. */
  async pushBulk(item: BulkItem): Promise<(Jid | null)[]> {
    const { template, rows, dueAt } = readBulkItem(item);
    return enqueueBulk(this, template, rows, dueAt);
  }

  /** Waits for the pushes under way, then closes the connection. A later push opens a new one. */
  async close(): Promise<void> {
    await closeAfterPushes([this.#redis]);
  }

  /** @internal */
  get connection(): Connection {
    return this.#redis.connection;
  }

  /** @internal */
  get backend(): Backend {
    return clients.standIn ?? this.#redis;
  }

  /** @internal Whether a test mode stands in for Redis. */
  get isFaked(): boolean {
    return clients.standIn !== undefined;
  }

  get #redis(): Batcher {
    if (this.#batcher) return this.#batcher;
    const settings = resolveSettings(this.#options);
    const name = JSON.stringify(settings);
    this.#batcher = clients.batchers.get(name) ?? new Batcher(new Connection(settings));
    clients.batchers.set(name, this.#batcher);
    return this.#batcher;
  }
}

/** The client that `configure` or the environment describes. */
export function configuredClient(): Client {
  const { redis } = config;
  if (!clients.configured || clients.configured.redis !== redis)
    clients.configured = { redis, client: new Client({ redis }) };
  return clients.configured.client;
}

/** The client for a push that names none. */
export function currentClient(): Client {
  return currentScope().client ?? configuredClient();
}

/** Sends every client's pushes to `backend` instead of Redis, or to Redis again. */
export function replaceBackend(backend: Backend | undefined): void {
  clients.standIn = backend;
}

export function push(item: Item): Promise<Jid | null> {
  return currentClient().push(item);
}

export function pushBulk(item: BulkItem): Promise<(Jid | null)[]> {
  return currentClient().pushBulk(item);
}

/** Waits for the pushes under way, then closes every client's connection. A script need not call it to exit. */
export async function close(): Promise<void> {
  await closeAfterPushes(clients.batchers);
  clients.configured = undefined;
}

async function closeAfterPushes(batchers: { values(): Iterable<Batcher> }): Promise<void> {
  await Promise.allSettled(underWay);
  for (const batcher of batchers.values()) {
    await batcher.idle();
    batcher.connection.close();
  }
}
