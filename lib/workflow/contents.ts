import type { Connection } from "../redis/connection.js";
import { scanJournal } from "../redis/results/cancel.js";
import type { JournalEvent } from "../redis/workflow/journal.js";
import type { Jid } from "../wire/values.js";

/** Something that a workflow did once, and does not do again in a replay. */
export interface Call {
  /** A `child` is dispatched, and a `push` is not. A `timeout` is that of a wait. */
  readonly kind: "child" | "push" | "step" | "sleep" | "timeout";
  readonly name: string;
  /** When it began, in epoch milliseconds. */
  readonly at: number;
  readonly jid?: Jid;
  /** The push was stopped as a duplicate, and `jid` is someone else's job. */
  readonly isShared?: boolean;
}

export interface Ended {
  readonly order: number;
  readonly at: number;
  readonly ending: Buffer;
}

/** What a journal holds. */
export class Contents {
  /** The journal's own fields, which start with a dot. */
  readonly notes = new Map<string, string>();
  readonly calls = new Map<string, Call>();
  /** By the call's key, or by the jid for a job. */
  readonly endings = new Map<string, Ended>();
  /** How many events have been read. */
  cursor = 0;

  async readFields(connection: Connection, jid: Jid): Promise<void> {
    this.notes.clear();
    this.calls.clear();
    for await (const fields of scanJournal(connection, jid)) {
      for (const [name, value] of fields) {
        if (name.startsWith(".")) this.notes.set(name, value);
        else this.calls.set(name, JSON.parse(value) as Call);
      }
    }
  }

  note<T>(field: string): T | undefined {
    const text = this.notes.get(field);
    return text === undefined ? undefined : (JSON.parse(text) as T);
  }

  /** Gives the ending, if it is news. */
  apply({ key, at, ending }: JournalEvent): Ended | undefined {
    const order = this.cursor++;
    if (ending.length === 0) return void this.endings.delete(key);
    if (this.endings.has(key)) return undefined;
    return this.endings.set(key, { order, at, ending }).get(key);
  }
}
