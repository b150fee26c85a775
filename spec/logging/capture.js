import { pino } from "pino";
import { configureForTest } from "../support/server.js";

/** A pino logger like a user's own, whose lines are kept in `lines` (parsed) and `texts`. */
export function ownLogger(options) {
  const texts = [];
  const lines = [];
  const write = (text) => texts.push(text) && lines.push(JSON.parse(text));
  return { own: pino({ level: "debug", base: undefined, timestamp: false, ...options }, { write }), lines, texts };
}

/** The same, given to `configure` for this test. */
export function useOwnLogger(options) {
  const captured = ownLogger(options);
  configureForTest({ logger: captured.own });
  return captured;
}
