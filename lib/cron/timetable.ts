import { DAY_MS } from "../base/duration.js";
import { digestOf } from "../wire/canonical.js";
import { Flaw, indexOfWord, WEEKDAY, type Dice } from "./fields.js";
import { Pattern } from "./pattern.js";
import { zoneNamed, type OffsetAt } from "./zone.js";

const LONGEST_EXPRESSION = 1_000;

/** No zone changes its clocks twice within this long, or by as much. */
const CALM_MS = 2 * DAY_MS;

const NICKNAMES = new Map([
  ["@yearly", "0 0 1 1 *"],
  ["@annually", "0 0 1 1 *"],
  ["@monthly", "0 0 1 * *"],
  ["@weekly", "0 0 * * 0"],
  ["@daily", "0 0 * * *"],
  ["@midnight", "0 0 * * *"],
  ["@noon", "0 12 * * *"],
  ["@hourly", "0 * * * *"],
]);

/**
 * The instants at which an expression fires, in epoch milliseconds.
 *
 * When the clocks change, an interval goes on in real time. A time of day fires once: as the skipped hour ends, or the
 * first time round in the repeated one.
 */
export class Timetable {
  readonly zone: string;
  readonly #pattern: Pattern;
  readonly #offsetAt: OffsetAt;

  /** Throws a Flaw. `seed` decides what each `~` stands for, so that all workers agree. */
  constructor(expression: string, seed = "") {
    const { fields, zone = "UTC" } = split(expression);
    const dice: Dice = (field, count) => parseInt(digestOf(seed + field.name).slice(0, 8), 16) % count;
    this.zone = zone;
    this.#pattern = new Pattern(fields, dice);
    this.#offsetAt = zoneNamed(zone);
    if (this.#pattern.after(Date.now()) === undefined) throw new Flaw("it never fires, since no such day comes");
  }

  /** The first tick after an instant, or Infinity. */
  after(instant: number): number {
    let from = Math.floor(instant / 1000) * 1000;
    let offset = this.#offsetAt(from);
    for (;;) {
      const tick = (this.#pattern.after(from + offset) ?? Infinity) - offset;
      if (tick === Infinity) return tick;
      const horizon = Math.min(tick, from + CALM_MS);
      const later = this.#offsetAt(horizon);
      if (later !== offset) {
        const change = this.#changeBetween(from, horizon, later);
        const isSkipped = tick < change + later - offset;
        if (isSkipped && !this.#pattern.isInterval) return change;
        [from, offset] = [change - 1000, later];
      } else if (horizon < tick) {
        from = Math.max(from + DAY_MS, tick - CALM_MS);
        offset = this.#offsetAt(from);
      } else if (this.#pattern.isInterval || !this.#isSecondTimeRound(tick, offset)) {
        return tick;
      } else {
        from = tick;
      }
    }
  }

  /** The last tick that is after `from` and not after `to`, if there is one. */
  lastBetween(from: number, to: number): number | undefined {
    // Looking back a little at a time spares a schedule of every second the walk through a whole day.
    let tick = Infinity;
    for (let span = 1000; tick > to; span *= 8) {
      tick = this.after(Math.max(from, to - span));
      if (tick > to && to - span <= from) return undefined;
    }
    for (let next; (next = this.after(tick)) <= to;) tick = next;
    return tick;
  }

  /** The first second that has the offset `later`. */
  #changeBetween(from: number, to: number, later: number): number {
    let [before, since] = [from, to];
    while (since - before > 1000) {
      const middle = before + Math.floor((since - before) / 2000) * 1000;
      if (this.#offsetAt(middle) === later) since = middle;
      else before = middle;
    }
    return since;
  }

  #isSecondTimeRound(tick: number, offset: number): boolean {
    const earlier = this.#offsetAt(tick - DAY_MS);
    return earlier > offset && this.#offsetAt(tick - (earlier - offset)) === earlier;
  }
}

function split(expression: string): { fields: string[]; zone: string | undefined } {
  if (expression.length > LONGEST_EXPRESSION) throw new Flaw(`it is longer than ${LONGEST_EXPRESSION} characters`);
  const words = expression.trim().replace(/^@\S*/, expandNickname).split(/\s+/);
  const zone = words.length > 5 && isZone(words.at(-1)!) ? words.pop() : undefined;
  if (words.length < 5 || words.length > 6 || /^[a-z]/i.test(words[0]!)) {
    throw new Flaw(
      'write five fields (minute, hour, day of the month, month, day of the week), or six with seconds first, and then an optional time zone, as in "0 3 * * mon-fri Europe/Paris"',
    );
  }
  const fields = words.map((word) => word.toLowerCase());
  return { fields: fields.length === 5 ? ["0", ...fields] : fields, zone };
}

function expandNickname(nickname: string): string {
  const fields = NICKNAMES.get(nickname.toLowerCase());
  if (fields === undefined) throw new Flaw(`${nickname} is not one of ${[...NICKNAMES.keys()].join(", ")}`);
  return fields;
}

/** A sixth word is a zone unless it starts as a day of the week does. */
function isZone(word: string): boolean {
  const letters = /^[a-z]+/.exec(word.toLowerCase())?.[0];
  return letters === undefined ? /^[+-]/.test(word) : indexOfWord(letters, WEEKDAY) < 0;
}
