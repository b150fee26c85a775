import type { ArgumentsCamelCase, InferredOptionTypes, Options, PositionalOptions } from "yargs";
import { isDuration } from "../base/duration.js";
import { UsageError } from "./usage-error.js";

export type Flags = Record<string, Options>;

/** One of the commands. Its file imports little, and `run` loads the rest, so that each command pays only for itself. */
export interface Command<F extends Flags = Flags, Positionals = object> {
  /** In yargs's notation, such as "push <class> [args]". */
  readonly usage: string;
  readonly summary: string;
  readonly positionals?: Record<string, PositionalOptions>;
  readonly flags: F;
  /** Gives the exit status. */
  run(args: ArgumentsCamelCase<InferredOptionTypes<F>> & Positionals): Promise<number>;
}

/** A flag that may be given several times, each with one value. */
export const repeatable = { type: "string", array: true, nargs: 1, requiresArg: true } as const;

/** A flag with one value. If it is given twice, the last one holds. */
export function single<T>(flag: string, expected: string, read: (text: string) => T | undefined) {
  const coerce = (given: string | string[]): T => {
    const text = [given].flat().at(-1)!;
    const value = read(text);
    if (value === undefined) throw new UsageError(`${flag} must be ${expected}, but got "${text}"`);
    return value;
  };
  return { type: "string", requiresArg: true, coerce } as const;
}

export function textFlag(flag: string) {
  return single(flag, "a word", (text) => text || undefined);
}

export function durationFlag(flag: string) {
  return single(flag, 'a number of seconds, or a duration such as "5m"', (text) => [text, `${text}s`].find(isDuration));
}

export function wholeNumberFlag(flag: string, least: number, most: number) {
  return single(flag, `a whole number from ${least} to ${most}`, (text) => {
    return /^\d+$/.test(text) && Number(text) >= least && Number(text) <= most ? Number(text) : undefined;
  });
}
