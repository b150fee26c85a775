import { isIP } from "node:net";
import { withoutScope } from "../logging/scope.js";
import type { Driver, Endpoint, Socket } from "./driver.js";
import { explain, type RedisError } from "./errors.js";
import type { Address, Settings } from "./settings.js";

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

/** The deadline is counted in ticks, not in time, so that a blocked event loop is not blamed on Redis. */
const TICKS_TO_DEADLINE = 16;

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
  #isDriverLoaded = false;
  #socket: Socket | undefined;
  /** The calls that wait for the connection, until there is one. */
  #backlog: Call[] | undefined = [];
  #fault: unknown;
  #pending = 0;
  #ticksLeft = 0;
  #ticksAllowed = 0;
  #watchdog: NodeJS.Timeout | undefined;

  constructor(settings: Settings, driver: Driver, locate: () => Promise<Address>) {
    this.#settings = settings;
    withoutScope(() => void this.#connect(driver, locate).catch((fault: unknown) => this.destroy(fault)));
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
    for (const call of this.#backlog?.splice(0) ?? []) call.reject(explain(fault, this.#settings, "connecting"));
  }

  async #connect(driver: Driver, locate: () => Promise<Address>): Promise<void> {
    const open = await driver();
    this.#isDriverLoaded = true;
    const address = (this.address = await locate());
    if (this.#fault !== undefined) return;
    const endpoint = endpointOf(this.#settings, address, this.#abort.signal);
    const socket = (this.#socket = open(endpoint, (fault) => this.destroy(fault)));
    await socket.connect();
    await greet(socket, this.#settings);
    const backlog = this.#backlog ?? [];
    this.#backlog = undefined;
    for (const call of backlog) this.#send(call);
  }

  #send(call: Call): void {
    this.#socket!.send(call.args, call.options?.bytes).then(
      (reply) => {
        this.#end();
        call.resolve(reply);
      },
      (cause: unknown) => {
        const isAnswer = this.#socket!.isReply(cause);
        const error = explain(
          isAnswer ? cause : (this.#fault ?? cause),
          this.#settings,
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
    this.#socket?.keepsProcessAlive(true);
    this.#watchdog ??= withoutScope(() => setInterval(() => this.#tick(), tick).unref());
  }

  #end(): void {
    this.#ticksLeft = this.#ticksAllowed;
    if (--this.#pending > 0) return;
    if (this.isUsable) this.#socket?.keepsProcessAlive(false);
    else this.destroy();
  }

  #tick(): void {
    if (this.#pending === 0) {
      clearInterval(this.#watchdog);
      this.#watchdog = undefined;
    } else if (this.#isDriverLoaded && --this.#ticksLeft < 0) {
      this.destroy(new Error(`no answer within ${this.#settings.timeoutMs / 1000} s`));
    }
  }
}

function endpointOf({ tls }: Settings, address: Address, signal: AbortSignal): Endpoint {
  const servername = "host" in address && !isIP(address.host) ? address.host : undefined;
  return { ...address, ...(tls && { servername, ...tls }), tls: tls !== undefined, signal };
}

/**
 * No call is sent until Redis has answered this. A frozen server, or a proxy to none, accepts a connection too, and a
 * push that was written to it could not be said to have failed.
 */
async function greet(socket: Socket, { username, password, db, sentinel }: Settings): Promise<void> {
  const credentials = username === undefined ? [password] : [username, password ?? ""];
  const [, , hello] = await Promise.all([
    credentials[0] !== undefined && socket.send(["AUTH", ...(credentials as string[])]),
    db !== 0 && socket.send(["SELECT", String(db)]),
    // Sentinels can lag behind a failover. HELLO tells the role, and unlike ROLE it needs no permission.
    socket.send(sentinel ? ["HELLO", "2"] : ["PING"]).catch((error: unknown) => {
      // A user who may not PING has had an answer all the same, and a server that cannot save can still be read.
      if (!/^NOPERM|^MISCONF/.test((error as Error).message)) throw error;
    }) as Promise<unknown[]>,
  ]);
  if (sentinel && hello[hello.indexOf("role") + 1] !== "master")
    throw new Error("the sentinels named a server that is not the primary");
}
