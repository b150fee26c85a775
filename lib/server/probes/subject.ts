import type { Health } from "../health.js";
import { isProbe, type Answer, type Channel, type Question, type Questions } from "./channel.js";

/** Under the second that Kubernetes gives a probe by default. */
const HEALTH_MS = 600;

/** A handler may block the event loop for minutes. One that does so for longer than this is taken to be looping. */
const LONGEST_BLOCK_MS = 10 * 60_000;

export interface Verdict extends Omit<Partial<Health>, "state"> {
  readonly pid: number | undefined;
  readonly live: boolean;
  readonly ready: boolean;
  readonly state: Health["state"] | "blocked";
}

/** A worker, as seen from the health port. */
export class Subject {
  readonly #pending = new Map<number, (answer: Answer) => void>();
  #probes = 0;
  #silentSince: number | undefined;

  constructor(
    private readonly channel: Channel,
    readonly pid: number | undefined,
  ) {
    channel.listen((message) => {
      if (!isProbe<Answer>(message)) return;
      this.#silentSince = undefined;
      this.#pending.get(message.probe)?.(message);
    });
  }

  async verdict(): Promise<Verdict> {
    const { pid } = this;
    try {
      return { pid, ...(await this.ask(HEALTH_MS, "health")) };
    } catch {
      const live = performance.now() - (this.#silentSince ?? Infinity) < LONGEST_BLOCK_MS;
      return { pid, live, ready: false, state: "blocked" };
    }
  }

  /** Rejects if the worker fails to answer, or does not in time. */
  ask<N extends keyof Questions>(
    withinMs: number,
    name: N,
    ...args: Parameters<Questions[N]>
  ): Promise<Awaited<ReturnType<Questions[N]>>> {
    const probe = ++this.#probes;
    this.#silentSince ??= performance.now();
    return new Promise((resolve, reject) => {
      const settle = ({ value, problem }: Answer): void => {
        clearTimeout(timer);
        this.#pending.delete(probe);
        if (problem === undefined) resolve(value as Awaited<ReturnType<Questions[N]>>);
        else reject(new Error(problem));
      };
      const timer = setTimeout(settle, withinMs, { probe, problem: "No worker answered in time" }).unref();
      this.#pending.set(probe, settle);
      this.channel.send({ probe, name, args } satisfies Question);
    });
  }
}
