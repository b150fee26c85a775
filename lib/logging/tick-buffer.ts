import { isatty } from "node:tty";
import { destination, type DestinationStream } from "pino";
import { singleton } from "../base/singleton.js";
import { decodeJson } from "../wire/decode.js";
import { toReadable } from "./readable.js";

const LARGEST_WRITE = 16 * 1024;

/** Listened for from the start, because the first line of all may be logged from someone's exit handler. */
const exit = singleton("exit", () => {
  const state = { hasBegun: false, buffers: new Set<TickBuffer>() };
  process.prependListener("exit", () => {
    state.hasBegun = true;
    for (const buffer of state.buffers) buffer.flushSync();
  });
  return state;
});

/**
 * Writes each tick's lines in one blocking call: far cheaper than a call a line, and a kill loses that tick
 * at most. A terminal gets each line at once, and readable.
 */
export class TickBuffer implements DestinationStream {
  readonly #output: DestinationStream;
  readonly #isTerminal: boolean;
  #lines = "";

  constructor(descriptor: number) {
    this.#output = destination({ dest: descriptor, sync: true });
    this.#isTerminal = isatty(descriptor);
    exit.buffers.add(this);
  }

  write(line: string): void {
    if (this.#isTerminal) return this.#output.write(toReadable(decodeJson(line) as Record<string, unknown>));
    if (this.#lines === "") process.nextTick(this.flushSync);
    this.#lines += line;
    if (this.#lines.length > LARGEST_WRITE || exit.hasBegun) this.flushSync();
  }

  /** pino calls this after a fatal line. */
  readonly flushSync = (): void => {
    if (this.#lines !== "") this.#output.write(this.#lines);
    this.#lines = "";
  };

  /** Behind `logger.flush()`. */
  flush(done: () => void): void {
    this.flushSync();
    done();
  }
}
