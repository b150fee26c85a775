import { config } from "../client/config.js";
import type { Routine } from "../job/feature.js";
import { beat } from "../redis/heartbeat.js";
import type { Engine } from "./engine.js";
import { beatOf, describeProcess } from "./heartbeat.js";
import { callHook } from "./report.js";

const LONGEST_PAUSE_MS = 5_000;

/** Keeps the worker on Sidekiq's Busy page, and obeys the signals sent from there. Resolves after the first beat. */
export function startPresence(engine: Engine, obey: (signal: string) => void): Promise<Routine> {
  const { identity, settings, manager, concurrency } = engine;
  const info = describeProcess(identity, settings);
  let roundTripMs = 0;

  async function beatOnce(): Promise<void> {
    const { running, slots } = manager;
    const vitals = { info, concurrency, isQuiet: engine.phase === "quiet", roundTripMs, busy: slots.busy, running };
    const sentAt = performance.now();
    const signals = await beat(engine.client.connection, identity, beatOf(vitals));
    roundTripMs = performance.now() - sentAt;
    for (const name of signals) obey(name);
    void callHook(() => config.onBeat?.(), { during: "onBeat" });
  }

  return new Promise((resolve) => {
    const pauseMs = Math.min(settings.leaseMs / 3, LONGEST_PAUSE_MS);
    const routine: Routine = engine.every("the heartbeat", pauseMs, () => beatOnce().finally(() => resolve(routine)));
  });
}
