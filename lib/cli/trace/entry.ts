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

  const json = isFirst(brace) ? parse(line.slice(brace)) : undefined;
  // A message can hold JSON too, so an object that has none of our fields is not taken for the line.
  if (json && (brace === 0 || "msg" in json)) return fromJson(json);
  if (isFirst(sidekiq?.index)) return fromSidekiq(line, sidekiq!);
  if (readable) return { ...idsOf(pairsIn(line)), clock: readable[1], time: timeIn(line.slice(0, readable.index)) };
  return { requestIds: Array.from(line.matchAll(TAG), ([, tag]) => tag!), time: timeIn(line.slice(0, 100)) };
}

/** A line of a stack trace or backtrace, which belongs to the line before it. */
export function isContinuation(line: string): boolean {
  return /^\s+\S|:\d+:in [`']/.test(line) && !SIDEKIQ.test(line) && !READABLE.test(line) && !line.endsWith("}");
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

/** Its context stands between the thread and the first colon that a space follows. */
function fromSidekiq(line: string, thread: RegExpExecArray): Entry {
  const rest = line.slice(thread.index + thread[0].length);
  // A tag's value may hold such a colon too, but then the context goes on to the level, where there is one.
  const end = / (?:DEBUG|INFO|WARN|ERROR|FATAL): /.exec(rest) ?? /: |:$/.exec(rest);
  const hasContext = !rest.startsWith(":");
  return {
    ...idsOf(pairsIn(hasContext ? rest.slice(0, end?.index) : "")),
    time: timeIn(line.slice(0, thread.index)),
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
