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
import { join, leave, restore, takeOver, turnName, type Joined, type Joiner } from "../redis/membership.js";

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
  /** No number is used twice, not even one that a fetch asked for and did not fill. */
  nextSlot = 1;

  #unwritten: Entry[] = [];
  #turns = 0;
  /** The last turn that Redis said it had taken. */
  #confirmedTurn = 0;
  #joined: Omit<Joined, "claims"> | undefined;
  #mayHaveLeft = false;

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
    const [turn, nextTurn, firstSlot] = [this.#turn, this.#newTurn(), this.nextSlot];
    this.nextSlot += demand.count;
    const request = { identity: this.owner, turn, nextTurn, settlements, firstSlot, demand };
    const fetched = await exchange(this.connection, request);
    if (!fetched) return undefined;

    this.#confirmedTurn = this.#turns;
    this.#unwritten = this.#unwritten.slice(batch.length);
    for (const { committed } of batch) committed?.();
    return fetched;
  }

  /**
   * A fetch that may wait long in Redis, and holds up no exchange meanwhile. They ask for the same turn, so only the
   * first of them runs. If that was this one, the other fails, and the join after it finds what this one fetched.
   */
  async fetchUnlessOvertaken(connection: Connection, demand: Demand): Promise<Claim[]> {
    const [turns, firstSlot] = [this.#turns, this.nextSlot];
    this.nextSlot += demand.count;
    const [turn, nextTurn] = [this.#turn, this.#turnAt(turns + 1)];
    const fetched = await exchange(connection, {
      identity: this.owner,
      turn,
      nextTurn,
      settlements: [],
      firstSlot,
      demand,
    });
    if (!fetched || turns !== this.#turns) return [];
    this.#confirmedTurn = ++this.#turns;
    return fetched.claims;
  }

  /** Joins the fleet, as at boot and after any fault. `inMemory` gives the claims that have no outcome yet. */
  async join(member: Joiner, inMemory: () => Iterable<Claim>): Promise<Reconciled> {
    const turns = { count: ++this.#turns, confirmed: this.#confirmedTurn };
    const { claims, ...joined } = await join(this.connection, this.owner, member, turns);
    const known = [...inMemory(), ...this.#unwritten.map(({ settlement }) => settlement.claim)];
    const missing = without(known, claims);
    const history = this.#explain(joined);

    if (history === "forgotten") {
      await restore(this.connection, this.owner, turnName(this.holder, joined.tenure, this.#turns), missing);
      logger.warn({ jobs: missing.length }, "Redis has lost data, and this worker's jobs were written to it again");
    }
    const lost = new Set(history === "given up" ? missing : []);
    if (history === "given up") {
      this.#unwritten = this.#unwritten.filter(({ settlement }) => !lost.has(settlement.claim));
      logger.warn(
        { jobs: lost.size },
        "this worker was given up for dead and its jobs were recovered; it has rejoined",
      );
    }
    [this.#joined, this.#confirmedTurn] = [joined, this.#turns];
    return { found: without(claims, known), lost };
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
    if (!(await this.flush())) return false;
    this.#mayHaveLeft = true;
    return leave(this.connection, this.owner, this.#turn);
  }

  /** What has become of the hash since the last join. If it is intact, a missing job's outcome has been written. */
  #explain({ tenure, isRewound, runId, founded }: Omit<Joined, "claims">): "intact" | "forgotten" | "given up" {
    const before = this.#joined;
    if (!before || tenure === before.tenure || this.#mayHaveLeft) return "intact";
    if (isRewound) return "forgotten";
    // Only a Redis that has both restarted and forgotten the fleet can have lost our hash with nobody recovering it.
    return runId !== before.runId && founded !== before.founded ? "forgotten" : "given up";
  }

  get #turn(): string {
    return this.#turnAt(this.#turns);
  }

  #turnAt(count: number): string {
    return turnName(this.holder, this.#joined?.tenure ?? "0", count);
  }

  #newTurn(): string {
    this.#turns++;
    return this.#turn;
  }
}

function without(claims: readonly Claim[], others: readonly Claim[]): Claim[] {
  const slots = new Set(others.map(({ slot }) => slot));
  return claims.filter(({ slot }) => !slots.has(slot));
}
