/** A worker's side of `--processes`. */

import type { Channel } from "../server/probes/channel.js";

/** Tells a worker, which is given its supervisor's own flags, not to supervise. */
export const SUPERVISED = "TS_SIDEKIQ_SUPERVISED";

export interface Readiness {
  /** How long the worker takes to stop, at most. */
  readonly shutdownTimeoutMs: number;
}

export interface Supervision extends Channel {
  announceReady(shutdownTimeoutMs: number): void;
}

/** Gives the channel to this process's supervisor, if it has one. The worker stops when the supervisor is gone. */
export function joinSupervisor(): Supervision | undefined {
  if (process.env[SUPERVISED] === undefined) return undefined;
  // A job may start a ts-sidekiq command of its own.
  delete process.env[SUPERVISED];

  const stop = (): void => void process.kill(process.pid, "SIGTERM");
  if (process.connected) process.once("disconnect", stop);
  else stop();
  // The supervisor may be what reads the output, and the jobs must be finished without it.
  process.stdout.on("error", () => {});

  const send = (message: object): void => void process.send?.(message, undefined, undefined, () => {});
  return {
    send,
    listen: (hear) => process.on("message", hear),
    announceReady: (shutdownTimeoutMs) => send({ shutdownTimeoutMs } satisfies Readiness),
  };
}
