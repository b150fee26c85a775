/**
 * Finds the job that keeps killing its process, without blaming those that ran beside it.
 *
 * Most crashes are nobody's fault, so a job that was held through one runs as usual. One that was held through two
 * is a suspect, and is tried alone. A trial writes down beforehand what a crash would mean: guilty while the suspect
 * is alone, and only one crash more if the worker has had to let other jobs run.
 */

import { singleton } from "../base/singleton.js";
import { FatalJobError } from "../job/errors.js";
import type { Plugin } from "../job/feature.js";
import { PUT_BACK, type Outcome } from "../job/outcome.js";
import type { Run } from "../job/run.js";
import { countCrashes, forgetCrashes, recordCrashes } from "../redis/crashes.js";
import type { Effect } from "../redis/effects.js";
import type { Claim } from "../redis/exchange.js";
import { Deadline } from "./deadline.js";
import type { Engine } from "./engine.js";
import type { Execution } from "./execution.js";

const SUSPECT = 2;
/** A job that can never be had alone gets here one crash at a time. */
const GUILTY = 6;
const RETRY_MS = 250;

type Claimed = Execution<Claim>;

export class PoisonJobError extends FatalJobError {
  override name = "PoisonJobError";
}

/** A suspect's count changes only by a trial, so one that merely waited in the dead worker is no nearer a verdict. */
export function crashesAfterRecovery({ crashes }: Claim): number {
  return crashes < SUSPECT ? crashes + 1 : crashes;
}

/** What becomes of a job's count when a living worker is done with it. */
export function crashRecordAfter({ ticket, startedAt }: Claimed, { kind }: Outcome): Effect {
  const isUntried = kind === "put back" || (kind === "parked" && startedAt === undefined);
  return isUntried ? countCrashes(ticket.crashes) : forgetCrashes;
}

/** A crash takes the whole process, so its workers, such as capsules, all wait for a trial in any one of them. */
const court = singleton("court", () => ({
  engines: new Set<Engine>(),
  /** How many suspects take up a slot while they wait for their trial. */
  waiting: 0,
  docket: Promise.resolve() as Promise<unknown>,
}));

/** Whether a crash now would count against suspects alone. It would against a job whose outcome is unwritten, too. */
function isClear(): boolean {
  const engines = [...court.engines];
  const isAtRest = ({ manager, ledger, fetcher }: Engine): boolean =>
    manager.slots.waiting.length === 0 && !ledger.hasUnwritten && fetcher.state === "waiting";
  return engines.every(isAtRest) && engines.reduce((sum, { manager }) => sum + manager.slots.busy, 0) <= court.waiting;
}

export class Quarantine implements Plugin {
  /** How long the other jobs may be kept waiting: once for the running ones to end, and once for a first trial. */
  readonly #patienceMs: number;

  constructor(private readonly engine: Engine) {
    this.#patienceMs = 2 * engine.settings.leaseMs;
    court.engines.add(engine);
  }

  stop(): void {
    court.engines.delete(this.engine);
  }

  /** Holds a suspect back until it can run alone. */
  admit(run: Run): Promise<Outcome | undefined> | undefined {
    const { crashes } = (run as Claimed).ticket;
    if (crashes < SUSPECT) return undefined;
    if (crashes >= GUILTY) {
      throw new PoisonJobError(
        "The worker kept dying while it ran this job, even after the job was set apart from the others. " +
          "Look for a process.exit(), a crash in native code, or a use of too much memory.",
      );
    }
    const holds = [...court.engines].map(({ manager }) => manager.slots.hold());
    court.waiting++;
    const opened = court.docket.then(() => this.#open(run as Claimed)).finally(() => court.waiting--);
    court.docket = opened
      .then((trial) => (trial === "alone" ? this.#watch(run as Claimed) : undefined))
      .catch(() => {})
      .finally(() => holds.forEach((resume) => resume()));
    return opened.then((trial) => (trial === "called off" ? PUT_BACK : undefined));
  }

  async #open(run: Claimed): Promise<"alone" | "in company" | "called off"> {
    const isCalledOff = (): boolean => this.engine.phase === "quiet" || run.hasEnded;
    await new Deadline(this.#patienceMs).until(() => isClear() || isCalledOff());
    if (isCalledOff()) return "called off";

    const isAlone = isClear();
    await this.#record(run, isAlone ? GUILTY : run.ticket.crashes + 1);
    return isAlone ? "alone" : "in company";
  }

  /** Resolves when other jobs may start. A suspect that has already crashed in company is given all the time it takes. */
  async #watch(run: Claimed): Promise<void> {
    const { manager } = this.engine;
    const { crashes } = run.ticket;
    await new Deadline(crashes > SUSPECT ? Infinity : this.#patienceMs).until(() => !manager.holdsSlot(run));

    const isOver = (): boolean => !manager.running.has(run);
    while (!isOver()) {
      try {
        return await this.#record(run, crashes + 1);
      } catch (thrown) {
        this.engine.failed(thrown, "trying a job alone");
        await new Deadline(RETRY_MS).until(isOver);
      }
    }
  }

  #record({ ticket }: Claimed, count: number): Promise<void> {
    return recordCrashes(this.engine.connection, this.engine.identity, ticket, count);
  }
}
