/**
 * What a worker must go on doing while a handler blocks its event loop: renewing its lease, so that it is not
 * mistaken for a dead process, and handing back the jobs that wait in it. It also tells the worker who is dead.
 */

import { setTimeout as sleep } from "node:timers/promises";
import { parentPort, workerData } from "node:worker_threads";
import { bareDriver } from "../redis/bare-driver.js";
import { Connection } from "../redis/connection.js";
import type { Effect } from "../redis/effects.js";
import { handBack, type SlotRange } from "../redis/hand-back.js";
import { renewLease } from "../redis/lease.js";
import type { Settings } from "../redis/settings.js";
import { KILL_GRACE_MS } from "./deadline.js";
import { Turnstile } from "./turnstile.js";
import { Witness } from "./witness.js";

const RETRY_MS = 500;
const STALL_POLL_MS = 100;

export interface LeaseTerms {
  readonly settings: Settings;
  readonly identity: string;
  readonly leaseMs: number;
  readonly turnstile: SharedArrayBuffer;
  readonly handedBack: readonly Effect[];
  /** With the worker's shutdown timeout. */
  readonly supervisor: { readonly pid: number; readonly timeoutMs: number } | undefined;
}

export type LeaseNews =
  | "started"
  /** Sent only when it calls for action. `now` is on Redis's clock. */
  | { readonly now: number; readonly isMember: boolean; readonly dead: readonly string[] };

const terms = workerData as LeaseTerms;
const { settings, identity, leaseMs } = terms;
const connection = new Connection({ ...settings, timeoutMs: Math.min(settings.timeoutMs, leaseMs / 4) }, bareDriver);

function tell(news: LeaseNews): void {
  parentPort?.postMessage(news);
}

async function keepLease(): Promise<never> {
  const witness = new Witness(leaseMs);
  for (;;) {
    const renewal = await renewLease(connection, identity, leaseMs).catch(() => witness.lostTouch());
    if (renewal) {
      const news = { now: renewal.now, isMember: renewal.wasEndingAt !== undefined, dead: witness.saw(renewal) };
      if (news.dead.length > 0 || !news.isMember) tell(news);
    }
    await sleep(renewal ? leaseMs / 10 : Math.min(leaseMs / 10, RETRY_MS));
  }
}

async function watchForStalls(): Promise<never> {
  const turnstile = new Turnstile(terms.turnstile);
  for (;;) {
    await sleep(STALL_POLL_MS);
    const seized = turnstile.seizeIfStalled(performance.now());
    if (seized) await insistOnHandingBack(seized);
  }
}

/** The worker puts them back too as soon as it can, but a handler may block it for minutes. */
async function insistOnHandingBack(slots: SlotRange): Promise<void> {
  for (;;) {
    try {
      return await handBack(connection, identity, slots, terms.handedBack);
    } catch {
      await sleep(RETRY_MS);
    }
  }
}

/** A worker stops by itself when its supervisor is gone. If a handler never lets it, nobody else is left to kill it. */
async function outliveNoSupervisor({ pid, timeoutMs }: NonNullable<LeaseTerms["supervisor"]>): Promise<void> {
  while (process.ppid === pid) await sleep(RETRY_MS);
  await sleep(timeoutMs);
  await sleep(KILL_GRACE_MS);
  process.kill(process.pid, "SIGKILL");
}

tell("started");
await Promise.all([keepLease(), watchForStalls(), terms.supervisor && outliveNoSupervisor(terms.supervisor)]);
