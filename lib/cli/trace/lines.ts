/** A family's lines from several logs, in the order of their times. */

import { DAY_MS } from "../../base/duration.js";
import { isContinuation, readEntry, type Entry } from "./entry.js";
import type { Family } from "./family.js";
import { plain, type LogFile } from "./log-file.js";

/** Processes that share a file write a little out of order. A line is moved by up to this many of the family's. */
const WINDOW = 20_000;

interface Item {
  readonly time: number;
  readonly entry: Entry;
  /** A line, and those that continue it. */
  readonly lines: string[];
}

export async function* linesOf(family: Family, files: readonly LogFile[]): AsyncGenerator<string> {
  const sources = files.map((file) => sorted(itemsOf(family, file)));
  const heads: (Item | void)[] = [];
  for (const source of sources) heads.push((await source.next()).value);
  for (;;) {
    let first = -1;
    for (const [index, head] of heads.entries())
      if (head && (first < 0 || head.time < heads[first]!.time)) first = index;
    if (first < 0) return;
    yield* heads[first]!.lines;
    heads[first] = (await sources[first]!.next()).value;
  }
}

async function* sorted(items: AsyncIterable<Item>): AsyncGenerator<Item, void> {
  const window: Item[] = [];
  const byTime = (one: Item, other: Item): number => one.time - other.time;
  for await (const item of items) {
    if (window.length === 2 * WINDOW) yield* window.sort(byTime).splice(0, WINDOW);
    window.push(item);
  }
  yield* window.sort(byTime);
}

async function* itemsOf(family: Family, file: LogFile): AsyncGenerator<Item> {
  const failedThreads = new Set<string | undefined>();
  let time = family.time ?? Date.now();
  let open: Item | undefined;

  function belongs(entry: Entry): boolean {
    if (entry.jid === undefined && failedThreads.has(entry.thread)) return true;
    const isOwn = family.owns(entry);
    if (isOwn && entry.isFailure && entry.thread !== undefined) failedThreads.add(entry.thread);
    else failedThreads.delete(entry.thread);
    return isOwn;
  }

  for await (const lines of file.lines()) {
    for (const raw of lines) {
      if (raw === "" || !(open || failedThreads.size > 0 || family.mayOwn(raw))) continue;
      const line = plain(raw);
      const entry = readEntry(line);
      if (open && isContinuation(line, entry, open.entry)) {
        open.lines.push(line);
        continue;
      }
      if (open) yield open;
      // A line without a time stays behind the one before it.
      open = belongs(entry) ? { time: (time = timeOf(entry, time)), entry, lines: [line] } : undefined;
    }
  }
  if (open) yield open;
}

/** A time of day is taken to be the nearest such to the time before it. */
function timeOf({ time, clock }: Entry, before: number): number {
  if (time !== undefined || clock === undefined) return time ?? before;
  const sameDay = new Date(before).setHours(...(clock.split(/[:.]/).map(Number) as [number]));
  return sameDay + Math.round((before - sameDay) / DAY_MS) * DAY_MS;
}
