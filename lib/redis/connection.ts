import { isDeepStrictEqual } from "node:util";
import { nodeRedis, type Driver } from "./driver.js";
import { RedisError } from "./errors.js";
import { Link, type Arg, type CallOptions } from "./link.js";
import type { Script } from "./script.js";
import { locatePrimary } from "./sentinel.js";
import type { Address, Settings } from "./settings.js";

/** While calls are being made, the sentinels are asked this often whether the primary has moved. */
const SENTINEL_CHECK_MS = 1_000;

/** After a longer pause than this, calls wait for that answer, though not for long. */
const SENTINEL_STALE_MS = 2_000;
const SENTINEL_WAIT_MS = 500;

/** A way to Redis that connects when it is first used, and again after a fault. Calls run in the order they are made. */
export class Connection {
  #link: Link | undefined;
  #locatedAt = 0;
  #check: Promise<void> | undefined;
  readonly #sidelines: Connection[] = [];

  constructor(
    readonly settings: Settings,
    private readonly driver: Driver = nodeRedis,
  ) {}

  call<T>(args: readonly Arg[], options?: CallOptions): Promise<T> {
    const check = this.settings.sentinel && this.#checkPrimary(options);
    return check ? check.then(() => this.#currentLink().call(args, options)) : this.#currentLink().call(args, options);
  }

  run<T>(script: Script, args: readonly Arg[], options?: CallOptions): Promise<T> {
    const check = this.settings.sentinel && this.#checkPrimary(options);
    return check ? check.then(() => this.#run(script, args, options)) : this.#run(script, args, options);
  }

  /** Another way to the same Redis, for blocking calls. It is closed with this one. */
  sideline(): Connection {
    const sideline = new Connection(this.settings);
    this.#sidelines.push(sideline);
    return sideline;
  }

  /** Closes once pending calls are answered. A later call connects again. */
  close(): void {
    for (const sideline of this.#sidelines) sideline.destroy();
    this.#link?.retire();
  }

  /** Closes now, which is the only way to end a blocking call. */
  destroy(): void {
    this.#link?.destroy();
  }

  #run<T>(script: Script, args: readonly Arg[], options?: CallOptions): Promise<T> {
    const link = this.#currentLink();
    const inFull = (): Promise<T> => this.call((["EVAL", script.source, "0"] as Arg[]).concat(args), options);
    // Sending the source first, rather than after a miss, keeps the script in its place among the other calls.
    if (!link.scripts.has(script.sha)) {
      link.scripts.add(script.sha);
      return inFull();
    }
    return link.call<T>((["EVALSHA", script.sha, "0"] as Arg[]).concat(args), options).catch((error: unknown) => {
      if (error instanceof RedisError && !error.mayHaveRun && error.message.includes("NOSCRIPT")) return inFull();
      throw error;
    });
  }

  #currentLink(): Link {
    if (!this.#link?.isUsable) this.#link = new Link(this.settings, this.driver, () => this.#locate());
    return this.#link;
  }

  #locate(): Promise<Address> {
    const { sentinel, address } = this.settings;
    this.#locatedAt = performance.now();
    return sentinel ? locatePrimary(this.settings, sentinel) : Promise.resolve(address);
  }

  /**
   * After a failover the old primary can go on taking writes for seconds, and they are all thrown away. Gives what a
   * call must wait for, if anything.
   */
  #checkPrimary(options: CallOptions | undefined): Promise<void> | undefined {
    const age = performance.now() - this.#locatedAt;
    if (this.#check || !this.#link?.isUsable || age < SENTINEL_CHECK_MS) return this.#check;
    const followed = this.#followPrimary(this.#link);
    if (age < SENTINEL_STALE_MS || options?.blocksFor) return undefined;
    return (this.#check = new Promise((resolve) => {
      const timer = setTimeout(resolve, SENTINEL_WAIT_MS);
      void followed.then(resolve).then(() => clearTimeout(timer));
    }).then(() => (this.#check = undefined)));
  }

  async #followPrimary(link: Link): Promise<void> {
    // Sentinels that cannot be reached are no reason to leave a server that answers.
    const primary = await this.#locate().catch(() => link.address);
    if (link.address && !isDeepStrictEqual(primary, link.address)) link.retire();
  }
}
