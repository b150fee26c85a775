import type { Jid } from "../../wire/values.js";
import type { Connection } from "../connection.js";
import { results, workflows } from "../results/keys.js";
import type { State } from "../results/record.js";
import { script } from "../script.js";
import { EVENTS_PER_PAGE, readEvent, type JournalEvent } from "./journal.js";

/** How much of each ending is read for display. */
export const PREVIEW_BYTES = 64 * 1024;

export interface WorkflowSummary {
  readonly jid: Jid;
  readonly name: string;
  /** `waiting` is running, but out of memory until a child ends or a timer fires. */
  readonly state: State | "waiting";
  readonly startedAt: Date;
  readonly endedAt?: Date;
}

/** One JSON text costs both sides far less than a reply of many small parts. */
const SUMMARIZE = script(
  "reads",
  `local rows = {}
  for index, jid in ipairs(ARGV) do
    local journal = '${workflows.journal("")}' .. jid
    local row = redis.call('HMGET', journal, '.class', '.startedAt', '.endedAt')
    row[4] = redis.call('HGET', '${results.run("")}' .. jid, 'state')
    if row[4] == 'running' and redis.call('HEXISTS', journal, '.parked') == 1 then row[4] = 'waiting' end
    rows[index] = row
  end
  return cjson.encode(rows)`,
);

/** Takes at least one jid, and leaves out those whose journal has expired. */
export async function readSummaries(connection: Connection, jids: readonly Jid[]): Promise<WorkflowSummary[]> {
  const rows = JSON.parse(await connection.run<string>(SUMMARIZE, jids)) as (string | false)[][];
  return rows.flatMap(([name, startedAt, endedAt, state], index) => {
    if (!name || !state) return [];
    const times = { startedAt: new Date(Number(startedAt)), ...(endedAt && { endedAt: new Date(Number(endedAt)) }) };
    return [{ jid: jids[index]!, name, state: state as WorkflowSummary["state"], ...times }];
  });
}

/** Newest first. */
export function readIndex(connection: Connection, offset: number, count: number): Promise<Jid[]> {
  return connection.call(["ZRANGE", workflows.index, String(offset), String(offset + count - 1), "REV"]);
}

const READ_EVENTS = script(
  "reads",
  `local events = redis.call('LRANGE', '${workflows.events("")}' .. ARGV[1], ARGV[2], ARGV[2] + ${EVENTS_PER_PAGE - 1})
  for index, event in ipairs(events) do events[index] = string.sub(event, 1, ${2 * PREVIEW_BYTES}) end
  return events`,
);

/** A page of events. An ending of over PREVIEW_BYTES may be cut short. */
export async function readEvents(connection: Connection, jid: Jid, cursor: number): Promise<JournalEvent[]> {
  return (await connection.run<Buffer[]>(READ_EVENTS, [jid, String(cursor)], { bytes: true })).map(readEvent);
}
