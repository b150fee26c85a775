/**
 * The readings of a wall clock that an expression's fields match. A reading is a number of milliseconds that is taken
 * apart as if it were UTC, so nothing here knows of zones.
 */

import { DAY_MS } from "../base/duration.js";
import { boundOf, DAY, elementsOf, Flaw, HOUR, MINUTE, MONTH, SECOND, valuesOf, WEEKDAY, type Dice } from "./fields.js";

/** 29 February can take 40 years to fall on the same day of the week again. */
const HORIZON_DAYS = 41 * 366;

/** The Monday from which fugit counts the weeks of `sun%2`. */
const WEEK_ZERO = Date.UTC(2018, 11, 31);

/** The spellings of the day of the month that fugit takes for "any". */
const EVERY_DAY = /(^|,)(\*|(\*|0?1)?\/0?1|0?1-(31|l|last)(\/0?1)?)(,|$)/;

type DayTest = (date: Date) => boolean;

export class Pattern {
  /** Whether it means "every so often", as opposed to times of day. Daylight-saving changes treat the two apart. */
  readonly isInterval: boolean;

  readonly #seconds: number[];
  readonly #minutes: number[];
  readonly #hours: number[];
  readonly #months: number[];
  readonly #matchesDay: DayTest;

  /** `fields` are six, in lower case. */
  constructor(fields: readonly string[], dice: Dice) {
    const [second = "", minute = "", hour = "", day = "", month = "", weekday = ""] = fields;
    this.#seconds = valuesOf(second, SECOND, dice);
    this.#minutes = valuesOf(minute, MINUTE, dice);
    this.#hours = valuesOf(hour, HOUR, dice);
    this.#months = valuesOf(month, MONTH, dice);
    this.#matchesDay = dayTest(day, weekday, dice);
    const repeats = (text: string, values: number[]): boolean => /[*/]/.test(text) && values.length > 1;
    this.isInterval = this.#hours.length === 24 || repeats(hour, this.#hours) || repeats(minute, this.#minutes);
  }

  /** The first reading after this one that matches, if there ever is one. */
  after(reading: number): number | undefined {
    const today = Math.floor(reading / DAY_MS) * DAY_MS;
    for (let days = 0; days < HORIZON_DAYS; days++) {
      const date = new Date(today + days * DAY_MS);
      if (!this.#months.includes(date.getUTCMonth() + 1) || !this.#matchesDay(date)) continue;
      const time = this.#timeAfter((reading - date.getTime()) / 1000);
      if (time !== undefined) return date.getTime() + time * 1000;
    }
    return undefined;
  }

  /** In seconds since midnight. */
  #timeAfter(time: number): number | undefined {
    for (const hour of this.#hours) {
      for (const minute of this.#minutes) {
        const start = hour * 3600 + minute * 60;
        const second = start + 59 > time ? this.#seconds.find((each) => start + each > time) : undefined;
        if (second !== undefined) return start + second;
      }
    }
    return undefined;
  }
}

/** As in every cron, a day that is given both ways need only match one. An `&` after either asks for both. */
function dayTest(dayText: string, weekdayText: string, dice: Dice): DayTest {
  const days = valuesOf(dayText.replace(/&$/, ""), DAY, dice);
  const elements = elementsOf(weekdayText.replace(/&$/, ""), WEEKDAY);
  const weekdays = elements.map((element) => weekdayTest(element, dice));
  const byDay: DayTest = (date) => days.includes(date.getUTCDate()) || days.includes(dayFromEnd(date));
  const byWeekday: DayTest = (date) => weekdays.some((matches) => matches(date));

  const isOneOpen = EVERY_DAY.test(dayText) || elements.includes("*");
  if (isOneOpen || dayText.endsWith("&") || weekdayText.endsWith("&")) return (date) => byDay(date) && byWeekday(date);
  return (date) => byDay(date) || byWeekday(date);
}

function weekdayTest(element: string, dice: Dice): DayTest {
  const [, name, suffix] = /^(\w+)([#%].*)$/.exec(element) ?? [];
  const weekdays = name === undefined ? valuesOf(element, WEEKDAY, dice) : [boundOf(name, WEEKDAY) % 7];
  const inWeek = suffix === undefined ? () => true : weekTest(suffix);
  return (date) => weekdays.includes(date.getUTCDay()) && inWeek(date);
}

/** `#2` is the second in its month, `#L` and `#-1` the last, and `%2+1` is in every odd week. */
function weekTest(suffix: string): DayTest {
  const [, place] = /^#(-?[1-5]|l|last)$/.exec(suffix) ?? [];
  if (place !== undefined) {
    const nth = place.startsWith("l") ? -1 : Number(place);
    return (date) => Math.ceil(date.getUTCDate() / 7) === nth || Math.floor(dayFromEnd(date) / 7) === nth;
  }
  const [, cycle, shift = "0"] = /^%([1-9]\d?)(?:\+(\d\d?))?$/.exec(suffix) ?? [];
  if (cycle === undefined) throw new Flaw(`"${suffix}" picks no week. Write #1 to #5, #L, #-2, %2 or %2+1`);
  return (date) => (Math.floor((date.getTime() - WEEK_ZERO) / (7 * DAY_MS)) - Number(shift)) % Number(cycle) === 0;
}

/** -1 for the last day of its month. */
function dayFromEnd(date: Date): number {
  return (date.getTime() - Date.UTC(date.getUTCFullYear(), date.getUTCMonth() + 1)) / DAY_MS;
}
