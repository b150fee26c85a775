import { isIP } from "node:net";
import type { RedisClient, RedisClientOptions } from "redis";
import { withoutScope } from "../logging/scope.js";
import { explain, type RedisError } from "./errors.js";
import { describeTarget, type Address, type Settings } from "./settings.js";

export type Arg = string | Buffer;

export interface CallOptions {
  /** Gives strings as Buffers. Decoding would replace invalid UTF-8, and a payload must be kept as it is. */
  readonly bytes?: boolean;
  /** How long Redis may rightly keep this command waiting, in milliseconds. */
  readonly blocksFor?: number;
}

interface Call {
  readonly args: readonly Arg[];
  readonly options: CallOptions | undefined;
  resolve(reply: unknown): void;
  reject(error: RedisError): void;
}

type Socket = RedisClient<{}, {}, {}, 2, {}>;
type Library = typeof import("redis");

/** The deadline is counted in ticks, not in time, so that a blocked event loop is not blamed on Redis. */
const TICKS_TO_DEADLINE = 16;
const AS_BYTES = { typeMapping: { ["$".charCodeAt(0)]: Buffer } };

/**
 * One socket's life. It connects once, never sends anything twice, and ends at its first fault or when Redis stays
 * silent. It keeps the process alive only while a call is pending.
 */
export class Link {
  /** The scripts that Redis has been sent in full over this link. */
  readonly scripts = new Set<string>();
  /** False once this link has failed or been retired. */
  isUsable = true;
  address: Address | undefined;

  readonly #settings: Settings;
  readonly #abort = new AbortController();
  #library: Library | undefined;
  #socket: Socket | undefined;
  /** The calls that wait for the connection, until there is one. */
  #backlog: Call[] | undefined = [];
  #fault: unknown;
  #pending = 0;
  #ticksLeft = 0;
  #ticksAllowed = 0;
  #watchdog: NodeJS.Timeout | undefined;

  constructor(settings: Settings, locate: () => Promise<Address>) {
    this.#settings = settings;
    withoutScope(() => void this.#connect(locate).catch((fault: unknown) => this.destroy(fault)));
  }

  call<T>(args: readonly Arg[], options?: CallOptions): Promise<T> {
    return new Promise((resolve, reject) => {
      const call = { args, options, resolve, reject } as Call;
      this.#begin(options?.blocksFor ?? 0);
      if (this.#backlog) this.#backlog.push(call);
      else this.#send(call);
    });
  }

  /** Takes no more calls, and closes once those it has are answered. */
  retire(): void {
    this.isUsable = false;
    if (this.#pending === 0) this.destroy();
  }

  /** Closes now. Pending calls reject. */
  destroy(fault: unknown = new Error("the connection was closed")): void {
    if (this.#fault !== undefined) return;
    this.#fault = fault;
    this.isUsable = false;
    clearInterval(this.#watchdog);
    this.#socket?.destroy();
    this.#abort.abort();
    for (const call of this.#backlog?.splice(0) ?? [])
      call.reject(explain(fault, describeTarget(this.#settings), "connecting"));
  }

  async #connect(locate: () => Promise<Address>): Promise<void> {
    // Loading the library takes a fifth of a second, which programs that never reach Redis should not pay.
    const library = (this.#library = await import("redis"));
    const address = (this.address = await locate());
    if (this.#fault !== undefined) return;
    // createClient would spend 60 ms and 20 MB on a method for every Redis command, and only sendCommand is used.
    const socket = (this.#socket = new library.RedisClient(clientOptions(this.#settings, address, this.#abort.signal)));
    socket.on("error", (fault) => this.destroy(fault));
    await socket.connect();
    if (this.#settings.sentinel) await confirmPrimary(socket);
    const backlog = this.#backlog ?? [];
    this.#backlog = undefined;
    for (const call of backlog) this.#send(call);
  }

  #send(call: Call): void {
    this.#socket!.sendCommand(call.args as Arg[], call.options?.bytes ? AS_BYTES : undefined).then(
      (reply) => {
        this.#end();
        call.resolve(reply);
      },
      (cause: unknown) => {
        const isAnswer = cause instanceof this.#library!.ErrorReply;
        const error = explain(
          isAnswer ? cause : (this.#fault ?? cause),
          describeTarget(this.#settings),
          isAnswer ? "answered" : "sent",
        );
        // A demoted primary keeps its clients and refuses their writes. A new link may find the real one.
        if (error.fault === "unavailable") this.isUsable = false;
        this.#end();
        call.reject(error);
      },
    );
  }

  #begin(blocksFor: number): void {
    if (this.#pending++ > 0) return;
    const tick = this.#settings.timeoutMs / TICKS_TO_DEADLINE;
    this.#ticksLeft = this.#ticksAllowed = TICKS_TO_DEADLINE + blocksFor / tick;
    this.#socket?.ref();
    this.#watchdog ??= withoutScope(() => setInterval(() => this.#tick(), tick).unref());
  }

  #end(): void {
    this.#ticksLeft = this.#ticksAllowed;
    if (--this.#pending > 0) return;
    if (this.isUsable) this.#socket?.unref();
    else this.destroy();
  }

  #tick(): void {
    if (this.#pending === 0) {
      clearInterval(this.#watchdog);
      this.#watchdog = undefined;
    } else if (this.#library && --this.#ticksLeft < 0) {
      this.destroy(new Error(`no answer within ${this.#settings.timeoutMs / 1000} s`));
    }
  }
}

function clientOptions(
  { username, password, db, tls }: Settings,
  address: Address,
  signal: AbortSignal,
): RedisClientOptions<{}, {}, {}, 2, {}> {
  const servername = "host" in address && !isIP(address.host) ? address.host : undefined;
  const socket = { ...address, ...(tls && { tls: true, servername, ...tls }), signal, reconnectStrategy: false };
  return {
    RESP: 2,
    socket: socket as RedisClientOptions["socket"],
    username,
    password,
    database: db,
    disableClientInfo: true,
    maintNotifications: "disabled",
    commandOptions: { timeout: 0 },
  };
}

/** Sentinels can lag behind a failover. HELLO tells the role, and unlike ROLE it needs no permission. */
async function confirmPrimary(socket: Socket): Promise<void> {
  const hello = await socket.sendCommand<unknown[]>(["HELLO", "2"]);
  if (hello[hello.indexOf("role") + 1] !== "master")
    throw new Error("the sentinels named a server that is not the primary");
}
