/** What Sidekiq's Busy page shows of this process, in the fields that versions 6.4, 7 and 8 each read. */

import { hostname } from "node:os";
import { VERSION } from "../base/version.js";
import type { Beat } from "../redis/heartbeat.js";
import { editFields } from "../wire/edit.js";
import { newJid } from "../wire/jid.js";
import type { Payload } from "../wire/payload.js";
import { suitsRuby } from "../wire/suits-ruby.js";
import { timestampToken } from "../wire/timestamps.js";
import type { Execution } from "./execution.js";
import type { ServerSettings } from "./options.js";
import { isWeighted } from "./queue-order.js";

/** Waiting parents can far outnumber the slots, and a payload can be megabytes. Neither should burden every beat. */
const MOST_SHOWN = 1_000;
const LONGEST_SHOWN = 16 * 1024;

export function newIdentity(): string {
  return `${host()}:${process.pid}:${newJid().slice(0, 12)}`;
}

function host(): string {
  return process.env.DYNO || hostname();
}

export function describeProcess(
  identity: string,
  { queues, concurrency, tag, labels, isEmbedded }: ServerSettings,
): string {
  const weights = Object.fromEntries(queues.map(({ name, weight }) => [name, weight ?? 0]));
  const mode = !isWeighted(queues) ? "strict" : queues.every(({ weight }) => weight === 1) ? "random" : "weighted";
  const info = {
    hostname: host(),
    pid: process.pid,
    tag,
    concurrency,
    queues: queues.map(({ name }) => name),
    weights: [weights],
    capsules: { default: { concurrency, mode, weights } },
    labels: ["ts-sidekiq", ...labels],
    identity,
    version: VERSION,
    embedded: isEmbedded,
  };
  return editFields(JSON.stringify(info), { started_at: timestampToken(Date.now(), "seconds") });
}

export interface Vitals {
  readonly info: string;
  readonly concurrency: number;
  readonly isQuiet: boolean;
  readonly roundTripMs: number;
  readonly busy: number;
  readonly running: Iterable<Execution>;
}

export function beatOf({ info, concurrency, isQuiet, roundTripMs, busy, running }: Vitals): Beat {
  const status = {
    info,
    concurrency: String(concurrency),
    busy: String(busy),
    beat: timestampToken(Date.now(), "seconds"),
    quiet: String(isQuiet),
    rss: String(Math.round(process.memoryUsage.rss() / 1024)),
    rtt_us: String(Math.round(roundTripMs * 1000)),
  };
  return { status, work: [...running].slice(0, MOST_SHOWN).map((run, index) => [index.toString(36), workRecord(run)]) };
}

function workRecord(run: Execution): string {
  const runAt = Date.now() - (run.startedAt === undefined ? 0 : performance.now() - run.startedAt);
  const payload = isShowable(run.text) ? run.text : standIn(run);
  return JSON.stringify({ queue: run.queue, payload, run_at: Math.floor(runAt / 1000) });
}

/** Judged by the text, since the job may have changed its own copy. */
function isShowable(text: string): boolean {
  if (text.length > LONGEST_SHOWN) return false;
  const job = JSON.parse(text) as Payload;
  return suitsRuby({ job, text }) && Array.isArray(job.tags ?? []);
}

function standIn({ queue, scope: { labels } }: Execution): string {
  const brief = (label: unknown): string => String(label).slice(0, 255).toWellFormed();
  return JSON.stringify({ class: brief(labels?.class), jid: brief(labels?.jid), queue, args: ["(not shown)"] });
}
