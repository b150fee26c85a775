import type { Definition } from "../job/definition.js";
import type { Feature, Plugin, Routine, Worker } from "../job/feature.js";
import type { Outcome } from "../job/outcome.js";
import type { Run } from "../job/run.js";
import { claimName } from "../redis/exchange.js";
import { backInLine, freePermit, keepPermit, park, type Visit } from "../redis/limits/settle.js";
import { limitedSource } from "../redis/limits/source.js";
import { tend, type Backlog, type Chores, type Keeper } from "../redis/limits/tend.js";
import { GRACE_MS as SHARER_GRACE_MS } from "../redis/ruby/sharers.js";
import { labelOf, laneOf, termsOf } from "./limit.js";

const TEND_MS = 1_000;

/** A worker without limits still looks for lines, which a deploy that removed one has left behind. */
const UNLIMITED_TEND_MS = 5_000;

/** Longer than a restart, and than others on a shared queue expect a class back. */
const GRACE_MS = SHARER_GRACE_MS + 5_000;

export const limits: Feature = {
  effects(_job, outcome, run) {
    if (!run) return outcome.kind === "put back" ? [backInLine()] : undefined;
    if (!run.claim?.isReleased) return undefined;
    if (outcome.kind === "put back") return [backInLine(visitOf(run))];
    if (run.isPerforming) return [keepPermit((run.host as Worker).identity)];
    return [freePermit(visitOf(run))];
  },
  start: (worker) => new Limiter(worker),
};

function visitOf({ startedAt, definition }: Run): Visit {
  const terms = !definition ? "unknown class" : definition.options.limit ? termsOf(definition) : "unlimited";
  return { hasStarted: startedAt !== undefined, terms };
}

/** Parks the limited jobs that come from a queue, and lets through those that come from a line. */
class Limiter implements Plugin {
  readonly #worker: Worker;
  readonly #keeper: Keeper;
  /** The classes whose jobs get a ticket as they are fetched. */
  readonly #classes: ReadonlySet<string>;
  readonly #labels: ReadonlySet<string>;
  readonly #routine: Routine;
  readonly #lingering = new Set<Run>();
  #hasAdopted = false;
  #chores: Chores = { returned: [], strays: [] };

  constructor(worker: Worker) {
    const all = worker.registry.definitions.flatMap((definition) => [
      definition,
      ...(definition.variants?.values() ?? []),
    ]);
    const limited = all.filter(({ options }) => options.limit);
    assertAgreed(limited);
    const own = [...new Set(limited.map((definition) => termsOf(definition).name))];

    this.#worker = worker;
    this.#keeper = { identity: worker.identity, queues: worker.queues, own };
    this.#classes = new Set(limited.map(({ name }) => name));
    this.#labels = new Set(all.map(labelOf));
    this.#serve([]);
    this.#routine = worker.every("tending limits", TEND_MS, () => this.#tend());
  }

  admit(run: Run): Outcome | undefined {
    const { definition } = run;
    if (run.claim?.isReleased) return undefined;
    if (definition?.options.limit)
      return { kind: "parked", move: park(laneOf(definition, run.payload.args), termsOf(definition)) };
    this.#withdraw(run);
    return undefined;
  }

  ended(run: Run, { kind }: Outcome): void {
    if (kind === "put back") return;
    if (run.claim?.isReleased && run.isPerforming) this.#lingering.add(run);
    else if (run.startedAt === undefined && kind !== "parked") this.#withdraw(run);
  }

  vacated(run: Run): void {
    if (this.#lingering.size === 0 || !this.#lingering.delete(run)) return;
    this.#chores.returned.push(claimName(this.#worker.identity, run.claim!));
    this.#routine.wake();
  }

  /** Tells the lines not to wait for a job that has a ticket but no use for it, such as one that has expired. */
  #withdraw({ claim, payload }: Run): void {
    if (this.#classes.size === 0 || !claim || claim.isReleased) return;
    if (!this.#classes.has(payload.class) && !this.#classes.has(payload.wrapped as string)) return;
    this.#chores.strays.push(claim);
    this.#routine.wake();
  }

  async #tend(): Promise<number> {
    const chores = this.#chores;
    this.#chores = { returned: [], strays: [] };
    const backlogs = await tend(this.#worker.client.connection, this.#keeper, chores).catch((error: unknown) => {
      // A ticket lapses by itself, but a permit does not.
      this.#chores.returned.push(...chores.returned);
      throw error;
    });
    // Lines that another worker has filled make no stir in the queue, so an idle worker is sent to look.
    if (backlogs.length > 0 || this.#hasAdopted) this.#serve(backlogs.filter((backlog) => this.#mayAdopt(backlog)));
    return backlogs.length > 0 || this.#classes.size > 0 ? TEND_MS : UNLIMITED_TEND_MS;
  }

  /** A limit that was named after one of this worker's jobs has been removed. Any other may be about to return. */
  #mayAdopt({ limit, unkeptMs }: Backlog): boolean {
    return unkeptMs !== undefined && (this.#labels.has(limit) || unkeptMs > GRACE_MS);
  }

  #serve(adopted: readonly Backlog[]): void {
    const names = [...this.#keeper.own, ...adopted.map(({ limit }) => limit)];
    this.#hasAdopted = adopted.length > 0;
    this.#worker.fetchThrough(names.length > 0 ? limitedSource(this.#classes, names) : undefined);
  }
}

function assertAgreed(limited: readonly Definition[]): void {
  const first = new Map<string, Definition>();
  for (const definition of limited) {
    const { name, gap, most } = termsOf(definition);
    const other = first.get(name) ?? definition;
    first.set(name, other);
    if (termsOf(other).gap === gap && termsOf(other).most === most) continue;
    throw new TypeError(
      `${labelOf(other)} and ${labelOf(definition)} share the limit "${name}", but differ in its rate or concurrency. Give both the same, or each a name of its own.`,
    );
  }
}
