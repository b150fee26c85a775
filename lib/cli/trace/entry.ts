/** Reads the ids and the time from a line of any of the logs: ours, Sidekiq's or Rails's, behind any prefix. */

import { readTimestamp } from "../../wire/timestamps.js";

export interface Entry {
  /** Rails writes the request id as one of several tags. */
  readonly requestIds: readonly string[];
  readonly jid?: string | undefined;
  readonly parentJid?: string | undefined;
  /** The job that this line says was enqueued. */
  readonly pushedJid?: string | undefined;
  /** Epoch milliseconds. */
  readonly time?: number | undefined;
  /** Our readable lines have only the local time of day. */
  readonly clock?: string | undefined;
  /** Sidekiq's thread. It logs a job's error after the "fail" line, and without the jid. */
  readonly thread?: string | undefined;
  readonly isFailure?: boolean;
}

type Fields = Partial<Record<string, unknown>>;

const TIMESTAMP = /\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:\.\d+)?(?:Z|[+-]\d\d:?\d\d)?/g;
const SIDEKIQ = /\bpid=\d+ tid=\w+/;
const LEVEL_FIRST = /(?:DEBUG|INFO|WARN|ERROR|FATAL) +(?:\S+Z )?$/;
const LEVEL_LAST = / (?:DEBUG|INFO|WARN|ERROR|FATAL):/;
const READABLE = /(?:^|\s)(\d\d:\d\d:\d\d\.\d{3}) (?:TRACE|DEBUG|INFO|WARN|ERROR|FATAL)\b/;
const PAIR = / (request_id|jid|parent_jid|job_id)=("(?:[^"\\]|\\.)*"|\S+)/g;
const TAG = /\[([^[\]\s]+)\](?= |$)/g;

export function readEntry(line: string): Entry {
  const sidekiq = SIDEKIQ.exec(line);
  const readable = READABLE.exec(line);
  const brace = line.indexOf('{"');
  const isFirst = (at: number | undefined): boolean =>
    at !== undefined &&
    at >= 0 &&
    [sidekiq?.index, readable?.index, brace].every((other = -1) => other < 0 || at <= other);

  const json = isFirst(brace) ? parse(line.slice(brace, line.lastIndexOf("}") + 1)) : undefined;
  // Behind a prefix, JSON with no message in it is itself some other log's message.
  if (json && (brace === 0 || "msg" in json)) return fromJson(json);
  if (isFirst(sidekiq?.index)) return fromSidekiq(line, sidekiq!);
  if (readable) return { ...idsOf(pairsIn(line)), clock: readable[1], time: timeIn(line.slice(0, readable.index)) };
  return { requestIds: Array.from(line.matchAll(TAG), ([, tag]) => tag!), time: timeIn(line.slice(0, 100)) };
}

/** Whether it belongs to the line before it, as a stack trace does. Sidekiq's report of an error can hold any text. */
export function isContinuation(line: string, { time, clock, thread }: Entry, before: Entry): boolean {
  if (time !== undefined || clock !== undefined || thread !== undefined) return false;
  return /^\s|:\d+:in [`']/.test(line) || (before.thread !== undefined && before.jid === undefined);
}

function fromJson(line: Fields): Entry {
  const { ctx, time = line.ts, pid, tid, msg } = line;
  return {
    ...idsOf({ ...line, ...(ctx as Fields | undefined) }),
    time: readTimestamp(time),
    thread: typeof tid === "string" ? `${String(pid)} ${tid}` : undefined,
    isFailure: msg === "fail",
  };
}

/** Its context ends at the level, or in Sidekiq 8, where the level comes first, at a colon. */
function fromSidekiq(line: string, thread: RegExpExecArray): Entry {
  const [head, rest] = [line.slice(0, thread.index), line.slice(thread.index + thread[0].length)];
  const end = LEVEL_FIRST.test(head.slice(-40)) ? /:(?: |$)/ : LEVEL_LAST;
  return {
    ...idsOf(pairsIn(rest.split(end, 1)[0]!)),
    time: timeIn(head),
    thread: thread[0],
    isFailure: line.endsWith(": fail"),
  };
}

function idsOf({ request_id, jid, parent_jid, job_id }: Fields): Entry {
  const text = (value: unknown): string | undefined => (typeof value === "string" ? value : undefined);
  return {
    requestIds: typeof request_id === "string" || typeof request_id === "number" ? [String(request_id)] : [],
    jid: text(jid),
    parentJid: text(parent_jid),
    pushedJid: text(job_id),
  };
}

function pairsIn(text: string): Fields {
  const pairs = Array.from(text.matchAll(PAIR), ([, name, value]) => [
    name!,
    (value![0] === '"' && parse(value!)) || value,
  ]);
  return Object.fromEntries(pairs) as Fields;
}

/** The last one is the logger's own. One before it was added by whatever collected the line. */
function timeIn(text: string): number | undefined {
  return readTimestamp(text.match(TIMESTAMP)?.at(-1));
}

function parse(text: string): Fields | undefined {
  try {
    return JSON.parse(text) as Fields;
  } catch {
    return undefined;
  }
}
