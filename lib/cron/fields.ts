/** One field of a cron expression, in the grammar of fugit, which sidekiq-cron uses. */

export interface Field {
  readonly name: string;
  readonly least: number;
  readonly most: number;
  /** Whether `most + 1` is another way to write `least`, as hour 24 and weekday 7 are. */
  readonly isRing?: boolean;
  /** The values by name, from `least` on. Three letters are enough. */
  readonly words?: readonly string[];
}

export const SECOND: Field = { name: "second", least: 0, most: 59 };
export const MINUTE: Field = { name: "minute", least: 0, most: 59 };
export const HOUR: Field = { name: "hour", least: 0, most: 23, isRing: true };
export const DAY: Field = { name: "day of the month", least: 1, most: 31 };
export const MONTH: Field = {
  name: "month",
  least: 1,
  most: 12,
  words: "january february march april may june july august september october november december".split(" "),
};
export const WEEKDAY: Field = {
  name: "day of the week",
  least: 0,
  most: 6,
  isRing: true,
  words: "sunday monday tuesday wednesday thursday friday saturday".split(" "),
};

/** Chooses a whole number below `count` for a `~` in this field. */
export type Dice = (field: Field, count: number) => number;

/** Why an expression is refused. */
export class Flaw extends Error {}

const BOUND = String.raw`-?\d+|[a-z]+`;
const ELEMENT = new RegExp(
  String.raw`^(?:\*|(?<first>${BOUND})(?:-(?<last>${BOUND}))?|(?<low>${BOUND})?(?<tilde>~)(?<high>${BOUND})?|(?=/))(?:/(?<step>\d+))?$`,
);

export function elementsOf(text: string, field: Field): string[] {
  const elements = text.split(",").filter((element) => element !== "");
  if (elements.length === 0) throw new Flaw(`the ${field.name} is empty`);
  return elements;
}

/** In ascending order. A negative day counts from the end of the month, where -1 is the last. */
export function valuesOf(text: string, field: Field, dice: Dice): number[] {
  const values = elementsOf(text, field).flatMap((element) => expand(element, field, dice));
  return [...new Set(values)].toSorted((one, other) => one - other);
}

function expand(element: string, field: Field, dice: Dice): number[] {
  const parts = ELEMENT.exec(element)?.groups;
  if (!parts) throw new Flaw(`the ${field.name} "${element}" is not a value, a range or a step, such as 5, 1-5 or */5`);
  const read = (text: string | undefined): number | undefined =>
    text === undefined ? undefined : boundOf(text, field);
  const first = read(parts.first ?? parts.low);
  const last = read(parts.last ?? parts.high);
  const step = parts.step === undefined ? undefined : Number(parts.step);
  if (step !== undefined && (step < 1 || step > 99)) throw new Flaw(`the step in "${element}" must be from 1 to 99`);

  const isLone = parts.first !== undefined && last === undefined;
  if (isLone && step !== undefined && field === WEEKDAY) {
    throw new Flaw(
      `"${element}" is one day to sidekiq-cron and several to other crons. Write ${parts.first} or ${parts.first}-6/${step}`,
    );
  }
  const start = first ?? field.least;
  const range = rangeOf(start, isLone && !step ? start : (last ?? (start < 0 ? -1 : field.most)), field);
  const stride = step ?? (parts.tilde ? range.length : 1);
  const offset = parts.tilde ? dice(field, Math.min(stride, range.length)) : 0;
  return range.filter((_, index) => index % stride === offset);
}

/** A range whose end is before its start goes round, as in `fri-mon` or `22-2`. */
function rangeOf(first: number, last: number, { least, most }: Field): number[] {
  if (first < 0 && last > 0) throw new Flaw("a range that starts from the end of the month must end there, as in -7-L");
  if (first > 0 && last < -1) throw new Flaw(`${first}-${last} counts from both ends of the month. Use one, or L`);
  const size = most - least + 1;
  const [base, end] = first < 0 ? [-most, last] : [least, last < 0 ? most : last];
  const length = end - first + (end < first ? size : 0) + 1;
  return Array.from({ length }, (_, index) => base + ((first - base + index) % size));
}

export function boundOf(text: string, field: Field): number {
  const { name, least, words } = field;
  if (field === DAY && (text === "l" || text === "last")) return -1;
  const index = indexOfWord(text, field);
  if (index >= 0) return least + index;

  const most = field.most + (field.isRing ? 1 : 0);
  const value = field === DAY ? Math.abs(Number(text)) : Number(text);
  if (value >= least && value <= most) return Number(text);
  const names = words ? `, or a name such as ${words[1]!.slice(0, 3)}` : "";
  throw new Flaw(`the ${name} must be from ${least} to ${most}${names}, but it is "${text}"`);
}

export function indexOfWord(text: string, { words = [] }: Field): number {
  return words.findIndex((word) => text === word || text === word.slice(0, 3));
}
