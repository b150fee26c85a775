import type { Fetcher } from "./fetcher.js";
import type { Manager } from "./manager.js";
import type { ServerSettings } from "./options.js";
import type { Outage } from "./outage.js";

export interface Health {
  /** False when only a restart will help. Redis being away is not that. */
  readonly live: boolean;
  /** Whether it is taking jobs. */
  readonly ready: boolean;
  readonly state: "working" | "quiet" | "redis unavailable" | "stuck";
  /** How many slots are taken. */
  readonly busy: number;
  /** How many of those are taken by handlers that have outlived their timeout. */
  readonly overdue: number;
  readonly concurrency: number;
}

interface Parts {
  readonly fetcher: Fetcher;
  readonly manager: Manager;
  readonly outage: Outage;
  readonly settings: ServerSettings;
  readonly isQuiet: boolean;
}

export function healthOf({ fetcher, manager, outage, settings, isQuiet }: Parts): Health {
  const { overdue, slots } = manager;
  const { concurrency } = settings;
  const isAway = outage.isOn || fetcher.state === "joining";
  const state = overdue >= concurrency ? "stuck" : isQuiet ? "quiet" : isAway ? "redis unavailable" : "working";
  return { live: state !== "stuck", ready: state === "working", state, busy: slots.busy, overdue, concurrency };
}
