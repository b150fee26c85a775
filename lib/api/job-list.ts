import * as v from "valibot";
import { timeoutSchema, toMilliseconds, type Duration } from "../base/duration.js";
import { optionsSchema, validate, wholeNumberSchema } from "../base/validate.js";
import { sizeOf, walk, type Collection, type Row, type Walk } from "../redis/admin/walk.js";
import type { Connection } from "../redis/connection.js";
import { sha1 } from "../redis/script.js";
import { matcherOf, type Filter } from "./filter.js";
import type { JobRecord } from "./job-record.js";
import { connectionOf, type Source } from "./source.js";

export interface PageOptions {
  readonly offset?: number;
  /** Defaults to 25. */
  readonly count?: number;
  /** Counts from the other end. */
  readonly reverse?: boolean;
}

export interface Page<Entry> {
  readonly entries: Entry[];
  readonly total: number;
}

export interface SearchOptions {
  /** The index to start at, such as an earlier search's `next`. */
  readonly from?: number;
  /** Stops at this many matches (1,000). */
  readonly limit?: number;
  /** Stops after about this long ("500ms"). */
  readonly within?: Duration;
}

export interface Search<Entry> extends Page<Entry> {
  /** How many entries were looked at, of `total`. */
  readonly scanned: number;
  /** Where to go on from, if the search stopped short of the end. */
  readonly next: number | undefined;
}

export const pageSchema = optionsSchema({
  offset: v.optional(wholeNumberSchema(0, 2 ** 32), 0),
  count: v.optional(wholeNumberSchema(1), 25),
  reverse: v.optional(v.boolean(), false),
});

export const searchSchema = optionsSchema({
  from: v.optional(wholeNumberSchema(0, 2 ** 32), 0),
  limit: v.optional(wholeNumberSchema(1), 1_000),
  within: v.optional(timeoutSchema, "500ms"),
});

const ID = /^(\d{1,10})_([\da-f]{16})(?:_(-?(?:inf|\d{1,20}(?:\.\d{1,30})?(?:e[+-]?\d{1,3})?)))?$/;

/** How far an entry of a queue is looked for: back by removals before it, and on by pushes. */
const DRIFT = { back: 500, on: 200_000 };

/** Names an entry, even one without a jid, by where it was and what it holds. */
export function idOf({ index, bytes, score }: Row): string {
  return [index, sha1(bytes).slice(0, 16), ...(score === "" ? [] : [score])].join("_");
}

/** What a queue and a sorted set have in common. Every read is made in steps too short to hold up Redis. */
export abstract class JobList<Entry extends JobRecord> implements AsyncIterable<Entry> {
  readonly #source: Source;

  constructor(source: Source) {
    this.#source = source;
  }

  /** @internal */
  abstract readonly collection: Collection;

  /** @internal */
  abstract entryOf(row: Row): Entry;

  /** Deletes every job, and says how many there were. */
  abstract clear(): Promise<number>;

  /** @internal */
  get connection(): Connection {
    return connectionOf(this.#source);
  }

  size(): Promise<number> {
    return sizeOf(this.connection, this.collection);
  }

  /** Entries may be moved or deleted along the way. */
  [Symbol.asyncIterator](): AsyncGenerator<Entry> {
    return this.scan({});
  }

  /** Every entry that matches, however long that takes. */
  async *scan(filter: Filter): AsyncGenerator<Entry> {
    for await (const entries of this.batches(filter)) yield* entries;
  }

  /** Looks through all of the entries if it must. */
  async findJob(jid: string): Promise<Entry | undefined> {
    for await (const entry of this.scan({ jid })) return entry;
    return undefined;
  }

  async page(options: PageOptions = {}): Promise<Page<Entry>> {
    const { offset, count, reverse } = validate(pageSchema, options, "page");
    const total = await this.size();
    const most = Math.min(count, total - offset);
    const from = reverse ? total - offset - most : offset;
    const entries: Entry[] = [];
    for await (const { rows } of walk(this.connection, this.collection, { from, most }))
      entries.push(...rows.map((row) => this.entryOf(row)));
    return { entries: reverse ? entries.toReversed() : entries, total };
  }

  /** A `scan` that is bounded in time and in matches, and says how far it looked. */
  async search(filter: Filter, options: SearchOptions = {}): Promise<Search<Entry>> {
    const { from, limit, within } = validate(searchSchema, options, "search");
    const { sieve, matches } = matcherOf(filter);
    const deadline = performance.now() + toMilliseconds(within);
    const entries: Entry[] = [];
    let scanned = 0;
    let size = 0;
    for await (const { rows, looked, total, isLast } of walk(this.connection, this.collection, { from, sieve })) {
      for (const row of rows) {
        const entry = this.entryOf(row);
        if (!matches(entry)) continue;
        if (entries.length === limit) return { entries, total, scanned: row.index - from, next: row.index };
        entries.push(entry);
      }
      scanned += looked;
      size = total;
      if (!isLast && performance.now() > deadline) return { entries, total, scanned, next: from + scanned };
    }
    return { entries, total: size, scanned, next: undefined };
  }

  /** The entry with this `id`, if it is still here. */
  async get(id: string): Promise<Entry | undefined> {
    const [, index, digest, score] = ID.exec(id) ?? [];
    if (digest === undefined) return undefined;
    const near = Math.max(0, Number(index) - DRIFT.back);
    const places: Walk[] = [{ from: Number(index), most: 1 }];
    if (this.collection.order === "list") places.push({ from: near, most: DRIFT.on });
    else if (score !== undefined)
      places.push({ from: near, most: DRIFT.back * 2 }, { from: { score }, most: DRIFT.on });

    for (const place of places) {
      for await (const { rows } of walk(this.connection, this.collection, { ...place, sieve: { digest } }))
        if (rows[0]) return this.entryOf(rows[0]);
    }
    return undefined;
  }

  /** @internal */
  async *batches(filter: Filter, from?: Walk["from"]): AsyncGenerator<Entry[]> {
    const { sieve, matches } = matcherOf(filter);
    for await (const { rows } of walk(this.connection, this.collection, { from, sieve }))
      yield rows.map((row) => this.entryOf(row)).filter(matches);
  }
}
