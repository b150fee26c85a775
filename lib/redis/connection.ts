import { isDeepStrictEqual } from "node:util";
import { RedisError } from "./errors.js";
import { Link, type Arg, type CallOptions } from "./link.js";
import type { Script } from "./script.js";
import { locatePrimary } from "./sentinel.js";
import type { Address, Settings } from "./settings.js";

const SENTINEL_CHECK_MS = 1_000;

/** A way to Redis that connects when it is first used, and again after a fault. Calls run in the order they are made. */
export class Connection {
  #link: Link | undefined;
  #locatedAt = 0;
  readonly #sidelines: Connection[] = [];

  constructor(readonly settings: Settings) {}

  call<T>(args: readonly Arg[], options?: CallOptions): Promise<T> {
    return this.#currentLink().call(args, options);
  }

  run<T>(script: Script, args: readonly Arg[], options?: CallOptions): Promise<T> {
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

  #currentLink(): Link {
    if (!this.#link?.isUsable) return (this.#link = new Link(this.settings, () => this.#locate()));
    if (this.settings.sentinel && performance.now() - this.#locatedAt > SENTINEL_CHECK_MS)
      void this.#followPrimary(this.#link);
    return this.#link;
  }

  #locate(): Promise<Address> {
    const { sentinel, address } = this.settings;
    this.#locatedAt = performance.now();
    return sentinel ? locatePrimary(this.settings, sentinel) : Promise.resolve(address);
  }

  /** After a failover the old primary can go on taking writes for seconds, and they are all thrown away. */
  async #followPrimary(link: Link): Promise<void> {
    // Sentinels that cannot be reached are no reason to leave a server that answers.
    const primary = await this.#locate().catch(() => link.address);
    if (link.address && !isDeepStrictEqual(primary, link.address)) link.retire();
  }
}
