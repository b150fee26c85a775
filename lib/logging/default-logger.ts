import { isatty } from "node:tty";
import { destination, levels, pino, type DestinationStream, type Logger } from "pino";
import { didYouMean } from "../base/suggest.js";
import { summarize, toError } from "../base/thrown.js";
import { decodeJson } from "../wire/decode.js";
import { toReadable } from "./readable.js";

const STDOUT = 1;
const LARGEST_WRITE = 16 * 1024;
const MAX_CAUSES = 5;

export const LOG_LEVELS = [...Object.keys(levels.values), "silent"];

export function createDefaultLogger(): Logger {
  const level = process.env.LOG_LEVEL?.trim().toLowerCase() || "info";
  if (!LOG_LEVELS.includes(level)) {
    throw new TypeError(
      `LOG_LEVEL is "${level}", but must be one of ${LOG_LEVELS.join(", ")}.${didYouMean(level, LOG_LEVELS)}`,
    );
  }
  return pino({ level, serializers: { err: (thrown: unknown) => serializeError(thrown, MAX_CAUSES) } }, tickBuffer());
}

/** Leaves out an error's other properties, where HTTP and database clients keep credentials and whole requests. */
function serializeError(thrown: unknown, causes: number): object {
  const error = toError(thrown) as Error & { code?: unknown };
  const { name, message, stack } = summarize(error);
  const cause = error.cause === undefined || causes === 0 ? undefined : serializeError(error.cause, causes - 1);
  return { type: name, message, stack, code: typeof error.code === "string" ? error.code : undefined, cause };
}

/** Writes each tick's lines in one blocking call: far cheaper than a call a line, and a kill loses that tick at most. */
function tickBuffer(): DestinationStream {
  const stdout = destination({ dest: STDOUT, sync: true });
  const forPerson = isatty(STDOUT);
  let lines = "";
  const flush = (): void => {
    if (lines !== "") stdout.write(lines);
    lines = "";
  };
  let isExiting = false;
  process.on("exit", () => {
    isExiting = true;
    flush();
  });
  return {
    write(line) {
      if (lines === "") process.nextTick(flush);
      lines += forPerson ? toReadable(decodeJson(line) as Record<string, unknown>) : line;
      if (lines.length > LARGEST_WRITE || isExiting) flush();
    },
  };
}
