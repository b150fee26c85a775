/**
 * Finds the job that keeps killing its process, without blaming those that ran beside it.
 *
 * Most crashes are nobody's fault, so a job that was held through one runs as usual. One that was held through two
 * is a suspect, and is tried alone: only then does a crash count against it for the third and last time.
 */

import { FatalJobError } from "../job/errors.js";
import { PUT_BACK, type Outcome } from "../job/outcome.js";
import { countCrashes, forgetCrashes } from "../redis/crashes.js";
import type { Effect } from "../redis/effects.js";
import type { Claim } from "../redis/exchange.js";
import { Deadline } from "./deadline.js";

const SUSPECT = 2;
const GUILTY = 3;

export class PoisonJobError extends FatalJobError {
  override name = "PoisonJobError";
}

/** A trial writes its own count before it starts, so a recovery never convicts. */
export function crashesAfterRecovery({ crashes }: Claim): number {
  return crashes < SUSPECT ? crashes + 1 : crashes;
}

/** What becomes of a job's count when a living worker is done with it. */
export function crashRecordAfter({ crashes }: Claim, outcome: Outcome): Effect {
  return outcome.kind === "put back" ? countCrashes(crashes) : forgetCrashes;
}

export interface Court {
  /** How long the other jobs may be kept waiting: once for the running ones to end, and once for a trial. */
  readonly patienceMs: number;
  isQuiet(): boolean;
  /** How many jobs take up a slot. */
  busy(): number;
  /** Whether some outcome has yet to reach Redis. A crash now would count against its job too. */
  hasUnwritten(): boolean;
  recordCrashes(claim: Claim, count: number): Promise<void>;
  /** No other job starts until the function that this gives is called. */
  adjourn(): () => void;
}

export class Quarantine {
  #waiting = 0;
  #docket: Promise<unknown> = Promise.resolve();

  constructor(private readonly court: Court) {}

  /** Holds a suspect back until it can run alone. `isRunning` says whether it still takes up a slot. */
  admit(claim: Claim, isRunning: () => boolean): Promise<Outcome | undefined> | undefined {
    if (claim.crashes < SUSPECT) return undefined;
    if (claim.crashes >= GUILTY) {
      throw new PoisonJobError(
        `The worker died ${GUILTY} times while running this job, the last time with no other job started. ` +
          "Look for a process.exit(), a crash in native code, or a use of too much memory.",
      );
    }
    const resume = this.court.adjourn();
    this.#waiting++;
    const opened = this.#docket.then(() => this.#open(claim)).finally(() => this.#waiting--);
    this.#docket = opened
      .catch(() => PUT_BACK)
      .then((outcome) => outcome === undefined && this.#until(() => !isRunning()))
      .finally(resume);
    return opened;
  }

  async #open(claim: Claim): Promise<Outcome | undefined> {
    await this.#until(() => this.court.busy() <= this.#waiting && !this.court.hasUnwritten());
    if (this.court.isQuiet()) return PUT_BACK;
    await this.court.recordCrashes(claim, GUILTY);
    return undefined;
  }

  #until(holds: () => boolean): Promise<boolean> {
    return new Deadline(this.court.patienceMs).until(() => holds() || this.court.isQuiet());
  }
}
