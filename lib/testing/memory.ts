import type { Backend, Push } from "../client/push.js";
import type { Definition } from "../job/definition.js";
import { isFailed } from "../job/outcome.js";
import { Registry } from "../job/registry.js";
import { runHere } from "../server/run-here.js";
import type { Jid } from "../wire/values.js";

/** Stands in for Redis and the workers. Jobs pass through the real encoder, decoder, middleware and log context. */
export class Memory implements Backend {
  /** The jobs that wait, oldest first. */
  readonly pushes = new Set<Push>();
  readonly #registry = new Registry();

  constructor(
    private readonly isInline: boolean,
    jobs: object = [],
  ) {
    this.#registry.add(jobs, "jobs");
  }

  async send(push: Push): Promise<Jid | null> {
    if (this.isInline && this.#canRun(push)) await this.#run(push);
    else this.pushes.add(push);
    return push.jid;
  }

  /** Runs the waiting jobs that match, and those that they enqueue. Says how many ran. */
  async drain(matches: (push: Push) => boolean): Promise<number> {
    let count = 0;
    for (const push of this.pushes) {
      if (!matches(push) || !this.#canRun(push)) continue;
      this.pushes.delete(push);
      await this.#run(push);
      count++;
    }
    return count;
  }

  #canRun(push: Push): boolean {
    return (originOf(push)?.perform ?? this.#registry.find(push.job)) !== undefined;
  }

  async #run(push: Push): Promise<void> {
    const outcome = await runHere(push.text, { registry: this.#registry, definition: originOf(push) });
    if (isFailed(outcome)) throw outcome.error;
  }
}

export function originOf(push: Push): Definition | undefined {
  return push.template.origin as Definition | undefined;
}
