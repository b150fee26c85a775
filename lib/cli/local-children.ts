import type { Client } from "../client/client.js";
import type { Outbox, Push } from "../client/push.js";
import type { Outcome } from "../job/outcome.js";
import type { Registry } from "../job/registry.js";
import type { Run } from "../job/run.js";
import { replaceStore, storeOf, type RunStore } from "../results/store.js";
import { waitInMemory, type Waiter } from "../results/wait.js";
import { runHere } from "../server/run-here.js";
import { Clock } from "../testing/clock.js";
import { MemoryRuns } from "../testing/memory-runs.js";
import type { Jid } from "../wire/values.js";

/**
 * Runs a job in this process, and with it the jobs that it dispatches, if they are due and the registry has them.
 * Each parent's children run one after another, since no limit holds here. All other pushes go to Redis.
 */
export class LocalChildren {
  readonly #jids = new Set<Jid>();
  readonly #waiting = new Set<Push>();
  readonly #records = new MemoryRuns({ hurry() {}, forget: (push) => this.#waiting.delete(push) }, new Clock());

  constructor(
    private readonly client: Client,
    private readonly registry: Registry,
  ) {
    const inRedis = storeOf(client);
    const storeFor = (jid: Jid): RunStore => (this.#jids.has(jid) ? this.#records : inRedis);
    replaceStore(client, {
      watch: (jid, heard) => storeFor(jid).watch(jid, heard),
      read: (jid) => storeFor(jid).read(jid),
      cancel: (jid) => storeFor(jid).cancel(jid),
    });
  }

  /** Gives the job's outcome once its children have run too. */
  async run(text: string): Promise<Outcome> {
    let line: Promise<unknown> = Promise.resolve();
    const outbox: Outbox = (push, send) => {
      if (!this.#take(push)) return send();
      line = line.then(() => (this.#waiting.delete(push) ? this.run(push.text) : undefined));
      return Promise.resolve(push.jid);
    };
    const admit = (run: Run): undefined => {
      run.scope = { ...run.scope, outbox, waiter: this.#wait };
      run.onEnded((outcome) => this.#records.ended(run.jid, outcome));
      this.#records.started(run);
    };
    const outcome = await runHere(text, { registry: this.registry, admitters: [admit] });
    await line;
    return outcome;
  }

  #take(push: Push): boolean {
    const isDueHere = push.dueAt === undefined && push.client.connection === this.client.connection;
    if (!isDueHere || !push.template.takesStandIn || !this.registry.find(push.job)) return false;
    this.#jids.add(push.jid);
    this.#waiting.add(push);
    this.#records.pushed(push);
    return true;
  }

  /** The default timeout is for a job that no worker may ever take. */
  readonly #wait: Waiter = (wait) =>
    waitInMemory(
      wait.jids.every((jid) => this.#jids.has(jid)) ? { ...wait, timeoutMs: wait.timeoutMs ?? Infinity } : wait,
    );
}
