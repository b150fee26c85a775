/** Workflows as the API shows them. */

import type { Connection } from "../redis/connection.js";
import { readRuns, type State } from "../redis/results/record.js";
import { EVENTS_PER_PAGE } from "../redis/workflow/journal.js";
import { PREVIEW_BYTES, readEvents, readIndex, readSummaries, type WorkflowSummary } from "../redis/workflow/read.js";
import { errorOf, isValue, valueOf } from "../results/ending.js";
import type { Jid } from "../wire/values.js";
import { Contents, type Call, type Ended } from "./contents.js";
import { TIMERS_NOTE, type Timer } from "./timers.js";

export type { WorkflowSummary };

const PAGE = 500;

export interface WorkflowStep {
  /** A `child` was dispatched, and a `push` was not. A `timeout` is that of a wait. */
  readonly kind: Call["kind"];
  readonly name: string;
  readonly jid?: Jid;
  readonly state: State;
  readonly startedAt: Date;
  readonly endedAt?: Date;
  /** When a sleep ends. */
  readonly dueAt?: Date;
  /** Absent for one of over 64 KiB. */
  readonly value?: unknown;
  readonly error?: Error;
}

/** The last 10,000 to have started, newest first, while their journals last. */
export async function* listWorkflows(connection: Connection): AsyncGenerator<WorkflowSummary> {
  for (let offset = 0, jids; (jids = await readIndex(connection, offset, PAGE)).length > 0; offset += PAGE) {
    yield* await readSummaries(connection, jids);
  }
}

export async function findWorkflow(connection: Connection, jid: Jid): Promise<WorkflowSummary | undefined> {
  return (await readSummaries(connection, [jid]))[0];
}

/** Some of a workflow's calls, in the order that it made them. A step shows once it has ended. */
export async function readSteps(
  connection: Connection,
  jid: Jid,
  { offset = 0, limit = PAGE }: { offset?: number; limit?: number } = {},
): Promise<{ total: number; steps: WorkflowStep[] }> {
  const journal = new Contents();
  await journal.readFields(connection, jid);
  for (let count = EVENTS_PER_PAGE; count === EVENTS_PER_PAGE;) {
    count = (await readEvents(connection, jid, journal.cursor)).map((event) => journal.apply(event)).length;
  }

  const sleeps = Object.entries(journal.note<Record<string, Timer>>(TIMERS_NOTE) ?? {}).filter(
    ([, { kind }]) => kind === "sleep",
  );
  const all = [...new Map<string, Call>([...sleeps, ...journal.calls])].toSorted(
    ([, one], [, other]) => one.at - other.at,
  );
  const page = all
    .slice(offset, offset + limit)
    .map(([key, call]) => ({ call, ended: journal.endings.get(call.jid ?? key) }));
  const records = await readRuns(
    connection,
    page.map(({ call, ended }) => (call.kind === "child" && !ended ? call.jid! : "")),
  );
  return { total: all.length, steps: page.map(({ call, ended }, index) => stepOf(call, ended, records[index]?.state)) };
}

function stepOf(call: Call, ended: Ended | undefined, liveState: State | undefined): WorkflowStep {
  const { kind, name, jid, at, dueAt } = call as Timer;
  const step = { kind, name, ...(jid && { jid }), startedAt: new Date(at), ...(dueAt && { dueAt: new Date(dueAt) }) };
  if (!ended) return { ...step, state: liveState ?? (kind === "push" ? "done" : "running") };

  const { ending } = ended;
  const over = { ...step, endedAt: new Date(ended.at) };
  const isWhole = ending.length <= PREVIEW_BYTES;
  if (isValue(ending))
    return { ...over, state: kind === "timeout" ? "failed" : "done", ...(isWhole && { value: valueOf(ending) }) };
  const error = isWhole ? errorOf(ending, jid) : undefined;
  return { ...over, state: error?.name === "JobCancelledError" ? "cancelled" : "failed", error };
}
