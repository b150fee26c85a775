/**
 * Renews a worker's lease from a thread of its own, so that a handler that blocks the event loop is not mistaken for
 * a dead process. It also tells the worker whose leases have lapsed.
 */

import { setTimeout as sleep } from "node:timers/promises";
import { parentPort, workerData } from "node:worker_threads";
import { Connection } from "../redis/connection.js";
import { renewLease, type Renewal } from "../redis/lease.js";
import type { Settings } from "../redis/settings.js";

export interface LeaseTerms {
  readonly settings: Settings;
  readonly identity: string;
  readonly leaseMs: number;
}

export type LeaseNews =
  | "started"
  /** Sent only when it calls for action. `now` is on Redis's clock. */
  | { readonly now: number; readonly isMember: boolean; readonly dead: readonly string[] };

const { settings, identity, leaseMs } = workerData as LeaseTerms;
const connection = new Connection({ ...settings, timeoutMs: Math.min(settings.timeoutMs, leaseMs / 4) });

/**
 * Every lease lapses during an outage. So a lapse counts only once this thread has itself been in touch with Redis,
 * without a break, for long enough that the others could have come back too.
 */
const graceMs = (leaseMs * 2) / 3;
const longestGapMs = leaseMs / 2;
let contact: { since: number; latest: number } | undefined;

async function keepLease(): Promise<never> {
  for (;;) {
    const renewal = await renewLease(connection, identity, leaseMs).catch(() => undefined);
    if (renewal) judge(renewal);
    else contact = undefined;
    await sleep(renewal ? leaseMs / 10 : Math.min(leaseMs / 10, 500));
  }
}

function judge({ now, isMember, lapsed }: Renewal): void {
  const isUnbroken = contact !== undefined && Math.abs(now - contact.latest) <= longestGapMs;
  contact = { since: isUnbroken ? contact!.since : now, latest: now };
  const dead = now - contact.since >= graceMs ? lapsed : [];
  if (dead.length > 0 || !isMember) parentPort?.postMessage({ now, isMember, dead } satisfies LeaseNews);
}

parentPort?.postMessage("started" satisfies LeaseNews);
void keepLease();
