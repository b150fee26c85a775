import { config } from "../client/config.js";
import type { Feature, Plugin } from "../job/feature.js";
import { PUT_BACK, type Outcome } from "../job/outcome.js";
import type { Registry } from "../job/registry.js";
import type { Host, Run } from "../job/run.js";
import { log, logger } from "../logging/logger.js";
import { withScope } from "../logging/scope.js";
import { RedisError } from "../redis/errors.js";
import type { Claim } from "../redis/exchange.js";
import { decodeJson } from "../wire/decode.js";
import { wrapUnreadable } from "../wire/failure.js";
import { tryDecode, type Payload } from "../wire/payload.js";
import { Execution, type Stage } from "./execution.js";
import type { Ledger, Reconciled } from "./ledger.js";
import { crashRecordAfter } from "./quarantine.js";
import { callHook, notify, report } from "./report.js";
import { Roster } from "./roster.js";
import { returnOf, settlementOf } from "./settlement.js";
import { Slots } from "./slots.js";

/** How long a queue rests when Redis could not say whether its job may start. */
const REST_MS = 1_000;

export interface ManagerParts {
  readonly host: Host & { restQueue(queue: string, milliseconds: number): void };
  readonly registry: Registry;
  readonly features: readonly Feature[];
  readonly ledger: Ledger;
  readonly concurrency: number;
  /** A slot came free, or there is an outcome to write. */
  changed(): void;
}

type Claimed = Execution<Claim>;

/** Runs the jobs that a worker holds, and hands their outcomes to the ledger. */
export class Manager implements Stage<Claim> {
  readonly host: Host;
  readonly registry: Registry;
  readonly admitters: NonNullable<Plugin["admit"]>[] = [];
  readonly slots: Slots;
  /** The runs whose outcome this worker has yet to record. */
  readonly running = new Roster<Claimed>();
  /** The `onDeath` calls under way. */
  readonly mourning = new Set<Promise<unknown>>();

  readonly #parts: ManagerParts;
  readonly #observers: NonNullable<Plugin["ended"]>[] = [];
  readonly #vacancyObservers: NonNullable<Plugin["vacated"]>[] = [];
  /** For each run that has lent out its slot, or has left it: how many loans are open. */
  readonly #loans = new Map<Run, number>();

  constructor(parts: ManagerParts) {
    this.#parts = parts;
    this.host = parts.host;
    this.registry = parts.registry;
    this.slots = new Slots(
      parts.concurrency,
      (claim) => this.#start(claim),
      () => parts.changed(),
    );
  }

  get isIdle(): boolean {
    return this.running.size === 0 && this.slots.busy === 0 && this.slots.waiting.length === 0;
  }

  /** How many handlers still take up a slot although their run has ended, as after a timeout. */
  get overdue(): number {
    return Math.max(0, this.slots.busy - [...this.running].filter((run) => this.holdsSlot(run)).length);
  }

  use(plugin: Plugin): void {
    if (plugin.admit) this.admitters.push(plugin.admit.bind(plugin));
    if (plugin.ended) this.#observers.push(plugin.ended.bind(plugin));
    if (plugin.vacated) this.#vacancyObservers.push(plugin.vacated.bind(plugin));
  }

  /** The claims that have no outcome yet. */
  claims(): Claim[] {
    return [...[...this.running].map(({ ticket }) => ticket), ...this.slots.waiting];
  }

  reconcile({ found, lost }: Reconciled): void {
    this.slots.remove((claim) => lost.has(claim));
    for (const run of this.running) {
      if (!lost.has(run.ticket)) continue;
      this.running.delete(run);
      run.interrupt("This worker was given up for dead, and the job was handed to another");
      run.end(PUT_BACK);
      for (const observe of this.#observers) observe(run, PUT_BACK);
    }
    this.slots.add(found);
  }

  /** Puts jobs that have not started back at the front of their queues, in their order. */
  giveBack(claims: readonly Claim[]): void {
    for (const claim of claims.toReversed()) this.#parts.ledger.record(returnOf(this.#parts.features, claim));
  }

  /** Puts back the jobs that are still running. Whatever they do from now on is ignored. */
  letGo(): void {
    for (const run of [...this.running].toReversed()) {
      run.end(PUT_BACK);
      // One that has failed may be stuck in a hook of its retry policy.
      this.ended(run, PUT_BACK);
    }
  }

  logRunning(): void {
    logger.warn({ jobs: this.running.size }, "running jobs");
    for (const { scope, startedAt = performance.now() } of this.running) {
      const elapsed = Math.round(performance.now() - startedAt) / 1000;
      log({ ...scope, logger: undefined }, "warn", { elapsed }, "running");
    }
  }

  holdsSlot(run: Run): boolean {
    return this.running.has(run as Claimed) && !this.#loans.has(run);
  }

  lendSlot(run: Run): () => void {
    if (run.hasEnded) return () => {};
    const open = this.#loans.get(run) ?? 0;
    this.#loans.set(run, open + 1);
    if (open === 0) this.slots.free();

    let isOpen = true;
    return () => {
      const left = this.#loans.get(run);
      if (!isOpen || left === undefined) return;
      isOpen = false;
      if (left > 1) return void this.#loans.set(run, left - 1);
      // It does not queue for a slot: the jobs that hold them all might be waiting for this one.
      this.#loans.delete(run);
      this.slots.take();
    };
  }

  excuse(run: Claimed, error: Error): Outcome | undefined {
    if (!(error instanceof RedisError)) return undefined;
    if (error.fault === "refused") report(error, { during: "admitting a job", job: run.payload });
    this.#parts.host.restQueue(run.queue, REST_MS);
    return PUT_BACK;
  }

  ended(run: Claimed, outcome: Outcome): void {
    if (!this.running.delete(run)) return;
    const claim = run.ticket;
    let settlement = settlementOf(this.#parts.features, claim, run.payload, outcome, run);
    if (claim.crashes > 0)
      settlement = { ...settlement, effects: [...(settlement.effects ?? []), crashRecordAfter(run, outcome)] };
    const isDeath = outcome.kind === "dead" || outcome.kind === "discard";
    this.#parts.ledger.record(
      settlement,
      isDeath ? () => withScope(run.scope, () => this.#mourn(outcome.text, outcome.error)) : undefined,
    );

    if (run.startedAt !== undefined) this.slots.lookahead.finished(performance.now() - run.startedAt);
    for (const observe of this.#observers) observe(run, outcome);
    this.#parts.changed();
  }

  vacated(run: Claimed): void {
    for (const observe of this.#vacancyObservers) observe(run);
    if (this.#loans.size === 0 || !this.#loans.delete(run)) this.slots.free();
  }

  #start(claim: Claim): void {
    const decoded = tryDecode(claim.bytes, claim.queue);
    if (decoded instanceof Error) return this.#buryUnreadable(claim, decoded);
    const run = new Execution(this, claim, decoded, claim.queue);
    run.claim = claim;
    this.running.add(run);
    run.start();
  }

  #buryUnreadable(claim: Claim, error: Error): void {
    const { job, text } = wrapUnreadable(claim.bytes, { error, queue: claim.queue, now: Date.now() });
    logger.error({ jid: job.jid, queue: claim.queue, err: error }, "an unreadable payload was moved to the dead set");
    notify(error, { during: "reading a payload", job });
    this.#parts.ledger.record(settlementOf([], claim, job, { kind: "dead", error, text }), () =>
      this.#mourn(text, error),
    );
    this.slots.free();
  }

  #mourn(text: string, error: Error): void {
    const { onDeath } = config;
    if (!onDeath) return;
    const job = decodeJson(text) as Payload;
    const call = callHook(() => onDeath(job, error), { during: "onDeath", job }).finally(() =>
      this.mourning.delete(call),
    );
    this.mourning.add(call);
  }
}
