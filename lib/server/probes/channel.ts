/**
 * The health port is never served from a worker's own event loop, which a handler may block. It is served from a
 * thread or from the supervisor, and puts its questions to the workers over a channel.
 */

import type { Page } from "../../job/feature.js";
import type { Health } from "../health.js";

/** Either end of a thread's port or of a child process's IPC. A message to an end that has gone is dropped. */
export interface Channel {
  send(message: object): void;
  listen(hear: (message: unknown) => void): void;
}

export type Rendered = Awaited<ReturnType<Page["render"]>>;

/** What a worker can be asked. A page's answers are undefined if it has no such page. */
export interface Questions {
  health(): Health;
  /** The worker's part, and one for each of its capsules. */
  collect(path: string): Promise<unknown[] | undefined>;
  keep(path: string, parts: unknown[]): Promise<unknown[]>;
  render(path: string, parts: unknown[]): Promise<Rendered | undefined>;
}

export interface Question {
  readonly probe: number;
  readonly name: keyof Questions;
  readonly args: unknown[];
}

export interface Answer {
  readonly probe: number;
  readonly value?: unknown;
  readonly problem?: string;
}

/** The application may use a process's IPC too. */
export function isProbe<T extends Question | Answer>(message: unknown): message is T {
  return typeof (message as Partial<T> | null)?.probe === "number";
}
