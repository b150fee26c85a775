import { logger } from "../logging/logger.js";
import type { Connection } from "../redis/connection.js";
import {
  exchange,
  MOST_PER_EXCHANGE,
  type Claim,
  type Demand,
  type Fetched,
  type Settlement,
} from "../redis/exchange.js";
import { join, leave, restore, slotNumber, takeOver, type Joined, type Member } from "../redis/membership.js";

export const NO_DEMAND: Demand = { count: 0, queues: [] };

/** How the jobs in Redis differ from those in memory, after joining again. */
export interface Reconciled {
  /** Fetched by an exchange whose reply never came. */
  readonly found: Claim[];
  /** No longer this worker's: they were recovered, and may be running elsewhere. */
  readonly lost: ReadonlySet<Claim>;
}

interface Entry {
  readonly settlement: Settlement;
  readonly committed: (() => void) | undefined;
}

/**
 * One in-flight hash, as seen by the worker whose turn it is: its owner, or one that is recovering it.
 * Outcomes are kept here until Redis has confirmed them. Writing one twice does no harm.
 */
export class Ledger {
  #unwritten: Entry[] = [];
  #turns = 0;
  #nextSlot = 1;
  #joined: Joined | undefined;

  constructor(
    private readonly connection: Connection,
    private readonly owner: string,
    private readonly holder: string = owner,
  ) {}

  get hasUnwritten(): boolean {
    return this.#unwritten.length > 0;
  }

  record(settlement: Settlement, committed?: () => void): void {
    this.#unwritten.push({ settlement, committed });
  }

  /** Writes outcomes and fetches. Gives undefined if the turn has passed to someone else. */
  async exchange(demand: Demand): Promise<Fetched | undefined> {
    const batch = this.#unwritten.slice(0, MOST_PER_EXCHANGE);
    const settlements = batch.map(({ settlement }) => settlement);
    const turns = { turn: this.#turn, nextTurn: this.#newTurn() };
    const fetched = await exchange(this.connection, {
      identity: this.owner,
      ...turns,
      settlements,
      firstSlot: this.#nextSlot,
      demand,
    });
    if (!fetched) return undefined;

    this.#nextSlot += fetched.claims.length;
    this.#unwritten = this.#unwritten.slice(batch.length);
    for (const { committed } of batch) committed?.();
    return fetched;
  }

  /** Joins the fleet, as at boot and after any fault. `inMemory` gives the claims that have no outcome yet. */
  async join(leaseMs: number, member: Member, inMemory: () => Iterable<Claim>): Promise<Reconciled> {
    const turn = this.#newTurn();
    const joined = await join(this.connection, this.owner, turn, leaseMs, member);
    const known = [...inMemory(), ...this.#unwritten.map(({ settlement }) => settlement.claim)];
    const knownSlots = new Set(known.map(({ slot }) => slot));
    const found = joined.claims.filter(({ slot }) => !knownSlots.has(slot));
    for (const claim of found) this.#nextSlot = Math.max(this.#nextSlot, slotNumber(claim) + 1);

    // Only a Redis that has both restarted and forgotten the fleet can have lost our jobs with nobody recovering them.
    const before = this.#joined;
    if (before && before.runId !== joined.runId && before.founded !== joined.founded) {
      await restore(this.connection, this.owner, turn, known);
      this.#joined = joined;
      logger.warn({ jobs: known.length }, "Redis came back empty, and this worker's jobs were written to it again");
      return { found, lost: new Set() };
    }
    this.#joined = joined;
    const wasGivenUp = before && !joined.lastTurn?.startsWith(`${this.holder}/`);
    return { found, lost: wasGivenUp ? this.#forfeit(known, joined.claims) : new Set() };
  }

  /** Takes the turn from an owner whose lease has lapsed, and gives what it held. */
  takeOver(lapsedAt: number): Promise<Claim[] | undefined> {
    return takeOver(this.connection, this.owner, this.#newTurn(), lapsedAt);
  }

  /** Writes every outcome. False if it is not our turn. */
  async flush(): Promise<boolean> {
    while (this.hasUnwritten) if (!(await this.exchange(NO_DEMAND))) return false;
    return true;
  }

  /** Writes every outcome and then leaves the fleet. False if it is not our turn, or if the hash holds more jobs. */
  async close(): Promise<boolean> {
    return (await this.flush()) && leave(this.connection, this.owner, this.#turn);
  }

  #forfeit(known: readonly Claim[], stillHeld: readonly Claim[]): Set<Claim> {
    const heldSlots = new Set(stillHeld.map(({ slot }) => slot));
    const lost = new Set(known.filter(({ slot }) => !heldSlots.has(slot)));
    this.#unwritten = this.#unwritten.filter(({ settlement }) => !lost.has(settlement.claim));
    logger.warn({ jobs: lost.size }, "this worker was given up for dead and its jobs were recovered; it has rejoined");
    return lost;
  }

  get #turn(): string {
    return `${this.holder}/${this.#turns}`;
  }

  #newTurn(): string {
    this.#turns++;
    return this.#turn;
  }
}
