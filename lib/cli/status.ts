import { ProcessSet, Stats, type Process, type QueueSummary } from "../api/index.js";
import { formatBytes, formatCount, formatSpan } from "../base/humanize.js";
import { printable } from "../logging/readable.js";

export interface Status extends Stats {
  readonly processes: readonly Process[];
}

export async function readStatus(): Promise<Status> {
  const [stats, processes] = await Promise.all([Stats.fetch(), new ProcessSet().all()]);
  return { ...stats, processes };
}

type Column<Row> = readonly [heading: string, cell: (row: Row) => string, align?: "right"];

const TOTALS: Column<Status>[] = [
  ["PROCESSED", (status) => formatCount(status.processed), "right"],
  ["FAILED", (status) => formatCount(status.failed), "right"],
  ["BUSY", (status) => formatCount(status.workersSize), "right"],
  ["ENQUEUED", (status) => formatCount(status.enqueued), "right"],
  ["SCHEDULED", (status) => formatCount(status.scheduledSize), "right"],
  ["RETRIES", (status) => formatCount(status.retrySize), "right"],
  ["DEAD", (status) => formatCount(status.deadSize), "right"],
];

const PROCESSES: Column<Process>[] = [
  ["PROCESS", ({ identity }) => identity],
  ["RUNTIME", ({ runtime }) => runtime],
  ["TAG", ({ tag }) => tag ?? "-"],
  ["BUSY", ({ busy, concurrency }) => `${busy}/${concurrency}`, "right"],
  ["MEMORY", ({ rss }) => formatBytes(rss * 1024), "right"],
  ["UP", ({ startedAt }) => (startedAt ? formatSpan(Date.now() - startedAt.getTime()) : "-"), "right"],
  ["STATE", ({ isStopping }) => (isStopping ? "quiet" : "running")],
  ["QUEUES", ({ queues }) => queues.join(", ")],
];

export function describeStatus(status: Status): string {
  const workersOn = (queue: string): number => status.processes.filter((process) => process.serves(queue)).length;
  const queues: Column<QueueSummary>[] = [
    ["QUEUE", ({ name }) => name],
    ["SIZE", ({ size }) => formatCount(size), "right"],
    ["LIMITED", ({ waiting }) => formatCount(waiting), "right"],
    ["LATENCY", ({ size, latency }) => (size > 0 ? formatSpan(latency * 1000) : "-"), "right"],
    ["WORKERS", ({ name }) => String(workersOn(name)), "right"],
    [
      "",
      ({ name, size, waiting, paused }) =>
        paused ? "paused" : size + waiting > 0 && workersOn(name) === 0 ? "not served" : "",
    ],
  ];
  return [
    table(TOTALS, [status]),
    status.queues.length > 0 ? table(queues, status.queues) : "No queues.",
    status.processes.length > 0 ? table(PROCESSES, status.processes) : "No workers are running.",
  ].join("\n\n");
}

function table<Row>(columns: readonly Column<Row>[], rows: readonly Row[]): string {
  const padded = columns.map(([heading, cell, align]) => {
    const texts = [heading, ...rows.map((row) => printable(cell(row)))];
    const width = texts.reduce((widest, text) => Math.max(widest, text.length), 0);
    return texts.map((text) => (align === "right" ? text.padStart(width) : text.padEnd(width)));
  });
  return Array.from({ length: rows.length + 1 }, (_, line) =>
    padded
      .map((texts) => texts[line])
      .join("  ")
      .trimEnd(),
  ).join("\n");
}
