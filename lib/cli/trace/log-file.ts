import { createReadStream, createWriteStream } from "node:fs";
import { stat } from "node:fs/promises";
import { join } from "node:path";
import { pipeline as connect, type Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { stripVTControlCharacters } from "node:util";
import { createGunzip } from "node:zlib";
import { toError } from "../../base/thrown.js";
import { UsageError } from "../usage-error.js";

/** The rest of a longer line is skipped, so that a file that is not a log cannot fill the memory. */
const LONGEST_LINE = 1024 * 1024;

/** A log that can be read several times over. */
export class LogFile {
  private constructor(
    private readonly name: string,
    private readonly path: string,
  ) {}

  /** A pipe can be read only once, so it is copied into the scratch folder. */
  static async open(name: string, scratch: () => Promise<string>): Promise<LogFile> {
    try {
      const info = await stat(name);
      if (info.isDirectory()) throw new Error("it is a folder. Name the files in it, as in log/*.log");
      if (info.isFile()) return new LogFile(name, name);
      const copy = join(await scratch(), String(info.ino));
      await pipeline(name === "/dev/stdin" ? process.stdin : createReadStream(name), createWriteStream(copy));
      return new LogFile(name, copy);
    } catch (thrown) {
      throw unreadable(name, thrown);
    }
  }

  /** Many lines at a time, since a turn of the event loop for each would cost more than reading it. */
  async *lines(): AsyncGenerator<string[]> {
    const decoder = new TextDecoder();
    let rest = "";
    try {
      for await (const chunk of this.#bytes() as AsyncIterable<Buffer>) {
        const lines = decoder.decode(chunk, { stream: true }).split(/\r\n?|\n/);
        lines[0] = rest.length < LONGEST_LINE ? rest + lines[0] : rest;
        rest = lines.pop()!;
        yield lines;
      }
    } catch (thrown) {
      throw unreadable(this.name, thrown);
    }
    yield [rest];
  }

  #bytes(): Readable {
    const file = createReadStream(this.path);
    return this.name.endsWith(".gz") ? connect(file, createGunzip(), () => {}) : file;
  }
}

/** Sidekiq 8 colours its lines even in a file. The copy lets go of the chunk that the line was cut from. */
export function plain(line: string): string {
  return Buffer.from(stripVTControlCharacters(line).trimEnd()).toString();
}

function unreadable(name: string, thrown: unknown): UsageError {
  const error: NodeJS.ErrnoException = toError(thrown);
  return new UsageError(`Cannot read ${name}: ${error.code === "ENOENT" ? "there is no such file" : error.message}`);
}
