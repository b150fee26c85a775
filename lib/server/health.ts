import type { Engine } from "./engine.js";

export interface Health {
  /** False when only a restart will help. Redis being away is not that. */
  readonly live: boolean;
  /** Whether it is taking jobs. */
  readonly ready: boolean;
  readonly state: "starting" | "working" | "quiet" | "redis unavailable" | "stuck";
  /** How many slots are taken. */
  readonly busy: number;
  /** How many of those are taken by handlers that have outlived their timeout. */
  readonly overdue: number;
  readonly concurrency: number;
}

export function healthOf({ phase, fetcher, manager, outage, concurrency }: Engine): Health {
  const { overdue, slots } = manager;
  const isAway = phase === "working" && (outage.isOn || fetcher.state === "joining");
  const state = overdue >= concurrency ? "stuck" : isAway ? "redis unavailable" : phase;
  return { live: state !== "stuck", ready: state === "working", state, busy: slots.busy, overdue, concurrency };
}

/** A worker and its capsules: the slots of them all, and the state of the one that is worst off. */
export function together(all: readonly Health[]): Health {
  const sum = (field: "busy" | "overdue" | "concurrency"): number => all.reduce((total, one) => total + one[field], 0);
  const worst = all.find(({ live }) => !live) ?? all.find(({ ready }) => !ready) ?? all[0]!;
  return { ...worst, busy: sum("busy"), overdue: sum("overdue"), concurrency: sum("concurrency") };
}
