/** Where yargs reads a command line, or words a mistake in it, otherwise than Sidekiq's users expect. */

import { didYouMean } from "../base/suggest.js";
import type { Command, Flags } from "./command.js";

/** Ruby takes `-qhigh` for `-q high`. yargs would take it for five flags, `-h` among them. */
export function detachValues(words: readonly string[], commands: readonly Command[]): string[] {
  const flags = commands.flatMap((command) => Object.entries(command.flags));
  return words.flatMap((word) => {
    const [, letter, value] = /^-([a-z])([^=].*)$/i.exec(word) ?? [];
    const takesValue = flags.some(([, { alias, requiresArg }]) => requiresArg && letter && alias === letter);
    return takesValue && !flags.some(([name]) => word === `-${name}`) ? [`-${letter}`, value!] : [word];
  });
}

/** yargs names a flag without its dashes, and lists unknown flags and commands together. */
export function explainMistake(
  message: string,
  words: readonly string[],
  flags: Flags,
  commands: readonly Command[],
): string {
  const [, complaint, name] = /^(Unknown arguments?|Not enough arguments following): ([^,]+)/.exec(message) ?? [];
  if (name === undefined) return message;
  if (complaint!.startsWith("Not")) return `${dashed(name)} needs a value`;

  const flag = words.map((word) => word.split("=")[0]!).find((word) => /^-+(?:no-)?(.*)/.exec(word)?.[1] === name);
  const advice = flag ? adviseOnFlag(name, flags) : adviseOnWord(name, words, flags, commands);
  return `Unknown ${flag ? `flag ${flag}` : `command or argument ${name}`}.${advice || " See ts-sidekiq --help."}`;
}

function adviseOnFlag(name: string, flags: Flags): string {
  const known = name.length === 1 ? Object.values(flags).flatMap(({ alias }) => alias ?? []) : Object.keys(flags);
  return didYouMean(name, [...known, "help", "version"], dashed);
}

function adviseOnWord(word: string, words: readonly string[], flags: Flags, commands: readonly Command[]): string {
  const before = words[words.indexOf(word) - 2];
  const followsList = Object.entries(flags).some(
    ([name, { array, alias }]) => array && [name, alias].flat().some((one) => one && dashed(one) === before),
  );
  const names = commands.map(({ usage }) => usage.split(" ")[0]!);
  const guess = didYouMean(word, names) || (followsList ? ` Give each value a ${before} of its own.` : "");
  const isPath = "require" in flags && /\/|\.[cm]?[jt]sx?$/.test(word);
  return guess || (isPath ? ` Did you mean -r ${word}?` : "");
}

function dashed(name: string): string {
  return name.length === 1 ? `-${name}` : `--${name}`;
}
