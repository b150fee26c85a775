import { FatalJobError } from "../job/errors.js";
import type { Outcome } from "../job/outcome.js";
import type { Run } from "../job/run.js";
import type { Effect } from "../redis/effects.js";
import { noteInJournal, park } from "../redis/workflow/leave.js";
import { crowdOf } from "../results/crowd.js";
import { resultTtlOf } from "../results/mark.js";
import { editFields } from "../wire/edit.js";
import type { Journal } from "./journal.js";
import type { Replay, Stir } from "./replay.js";

/** How long an idle workflow stays in memory: this, and more for each event, so that replays take a small share of its time. */
const LINGER_MS = 500;
const LINGER_MS_PER_EVENT = 2;

/** How many replays in a row may drop recorded calls for new ones. A deploy does it once. */
const MOST_DRIFTS = 3;

const LONGEST_PARKING_MS = 365 * 24 * 60 * 60 * 1000;
const SECOND_LOOK_MS = 5 * 60 * 1000;

const PATIENCE_NOTE = ".patience";
const PARKING_NOTE = ".parking";

/** How things stood when the workflow last left. */
interface ParkingNote {
  readonly events: number;
  readonly unmatched: number;
  readonly drifts: number;
}

/**
 * When an idle workflow leaves memory, and until when.
 *
 * It may only seem idle: beside a wait, such as the loser of a race, its code can be busy with slow work of its own.
 */
export class Parking {
  #stirredAt = performance.now();
  #stirredBy: Stir = "step";
  #note: ParkingNote | undefined;

  constructor(
    private readonly run: Run,
    private readonly journal: Journal,
    private readonly replay: Replay,
  ) {}

  /** How much longer the workflow should stay, if nothing stirs it. */
  get lingerMs(): number {
    const patience = this.journal.note<number>(PATIENCE_NOTE) ?? 0;
    return patience + this.#usualLingerMs() - (performance.now() - this.#stirredAt);
  }

  get effects(): Effect[] {
    return this.#note ? [noteInJournal(this.run.jid, PARKING_NOTE, JSON.stringify(this.#note))] : [];
  }

  stirred(by: Stir): void {
    this.#stirredAt = performance.now();
    this.#stirredBy = by;
  }

  /** The outcome with which the workflow leaves, or why it must fail instead. */
  leave(): Outcome | Error {
    const last = this.journal.note<ParkingNote>(PARKING_NOTE);
    const { unmatched } = this.replay.keys;
    const drifts = unmatched > (last?.unmatched ?? 0) ? (last?.drifts ?? 0) + 1 : 0;
    const events = this.journal.cursor;
    this.#note = { events, unmatched, drifts: drifts % MOST_DRIFTS };
    if (drifts >= MOST_DRIFTS) {
      return new FatalJobError(
        `${this.run.payload.class} makes different calls in each replay. ` +
          "Take what varies, such as Date.now() or a random id, from this.step(), so that a replay gets the same.",
      );
    }

    // If it is busy after all and this process dies, nothing else would wake it before the wait beside it ends.
    const isInDoubt = this.#stirredBy !== "sleep" && this.#stirredBy !== "timeout" && events !== last?.events;
    const latest = Date.now() + (isInDoubt ? SECOND_LOOK_MS : LONGEST_PARKING_MS);
    const dueSeconds = Math.min(this.replay.timers.firstDueAt, latest) / 1000;
    return { kind: "parked", move: park(this.run.jid, String(events), this.#payload(), String(dueSeconds)) };
  }

  /** It was busy after all. It is woken now, and its next stay is long enough for that work. */
  recall(): void {
    const patience = Math.ceil(2 * (performance.now() - this.#stirredAt));
    this.journal.write(["note", PATIENCE_NOTE, String(patience), ""]);
    this.journal.write(["forget", ".wake", "", ""]);
  }

  #usualLingerMs(): number {
    const forReplay = LINGER_MS_PER_EVENT * this.journal.cursor;
    const usual = LINGER_MS + forReplay;
    if (this.#stirredBy === "ending") return usual;
    if (crowdOf(this.run.host).isFull) return forReplay;
    const { children, timers } = this.replay;
    return children.areUnderWay || timers.firstDueAt <= Date.now() + usual ? usual : 0;
  }

  /**
   * `resumes` tells the entry from the one that first scheduled the workflow, which a debounced push would replace.
   * `result_ttl` tells whoever moves it, without knowing its class, that it has a record.
   */
  #payload(): string {
    const { text, payload } = this.run;
    const ttl = String(resultTtlOf(payload, this.run));
    return editFields(text, { enqueued_at: undefined, resumes: "true", result_ttl: ttl }).trimEnd();
  }
}
