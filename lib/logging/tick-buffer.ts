import { isatty } from "node:tty";
import { destination, type DestinationStream } from "pino";
import { singleton } from "../base/singleton.js";
import { decodeJson } from "../wire/decode.js";
import { toReadable } from "./readable.js";

const STDOUT = 1;
const LARGEST_WRITE = 16 * 1024;

/** Listened for from the start, because the first line of all may be logged from someone's exit handler. */
const exit = singleton("exit", () => {
  const state = { hasBegun: false, flush: (): void => {} };
  process.prependListener("exit", () => {
    state.hasBegun = true;
    state.flush();
  });
  return state;
});

/**
 * Writes each tick's lines to stdout in one blocking call: far cheaper than a call a line, and a kill loses that tick
 * at most. A terminal gets each line at once, and readable.
 */
export class TickBuffer implements DestinationStream {
  readonly #stdout = destination({ dest: STDOUT, sync: true });
  readonly #isTerminal = isatty(STDOUT);
  #lines = "";

  constructor() {
    exit.flush = this.flushSync;
  }

  write(line: string): void {
    if (this.#isTerminal) return void this.#stdout.write(toReadable(decodeJson(line) as Record<string, unknown>));
    if (this.#lines === "") process.nextTick(this.flushSync);
    this.#lines += line;
    if (this.#lines.length > LARGEST_WRITE || exit.hasBegun) this.flushSync();
  }

  /** pino calls this after a fatal line. */
  readonly flushSync = (): void => {
    if (this.#lines !== "") this.#stdout.write(this.#lines);
    this.#lines = "";
  };

  /** Behind `logger.flush()`. */
  flush(done: () => void): void {
    this.flushSync();
    done();
  }
}
