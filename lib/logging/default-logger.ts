import { levels, pino, type Logger } from "pino";
import { didYouMean } from "../base/suggest.js";
import { isError, summarize, toError } from "../base/thrown.js";
import { TickBuffer } from "./tick-buffer.js";

const STDOUT = 1;
const MAX_CAUSES = 5;

export const LOG_LEVELS = [...Object.keys(levels.values), "silent"];

export function createDefaultLogger(descriptor: number = STDOUT): Logger {
  const asked = process.env.LOG_LEVEL?.trim().toLowerCase() || "info";
  const level = LOG_LEVELS.includes(asked) ? asked : "info";
  const err = (value: unknown): unknown => (isError(value) ? serializeError(value, MAX_CAUSES) : value);
  const logger = pino({ level, serializers: { err } }, new TickBuffer(descriptor));
  // The variable may be meant for another library. Throwing would fail whatever logs first, such as a push already sent.
  if (level !== asked) {
    const known = LOG_LEVELS.join(", ");
    logger.warn(
      `LOG_LEVEL is "${asked}", which is not one of ${known}, so info applies.${didYouMean(asked, LOG_LEVELS)}`,
    );
  }
  return logger;
}

/** Leaves out an error's other properties, where HTTP and database clients keep credentials and whole requests. */
function serializeError(thrown: unknown, causes: number): object {
  const error = toError(thrown) as Error & { code?: unknown; errors?: unknown };
  const { name, message, stack } = summarize(error);
  const { code, cause, errors } = error;
  const reasons = causes > 0 && Array.isArray(errors) ? errors.slice(0, MAX_CAUSES).filter(isError) : [];
  return {
    type: name,
    message,
    stack: error === thrown ? stack : undefined,
    code: typeof code === "string" ? code : undefined,
    cause: cause === undefined || causes === 0 ? undefined : serializeError(cause, causes - 1),
    errors: reasons.length > 0 ? reasons.map((reason) => serializeError(reason, 0)) : undefined,
  };
}
