/** The seams through which features take part in a job's life. The core knows no feature by name. */

import type * as v from "valibot";
import type { Awaitable } from "../base/awaitable.js";
import type { PushHook } from "../client/push.js";
import type { Effect } from "../redis/effects.js";
import type { Payload } from "../wire/payload.js";
import type { Definition } from "./definition.js";
import type { JobOptions } from "./options.js";
import type { Outcome } from "./outcome.js";
import type { Registry } from "./registry.js";
import type { Host, Run } from "./run.js";

/** The side of a feature that a job's options switch on. They are listed in define/option-features.ts. */
export interface OptionFeature {
  /** Its options that `set` can change. */
  readonly pushOptions?: v.ObjectEntries;
  /** Its options that act in the worker. */
  readonly runOptions?: v.ObjectEntries;
  /** Says why these options cannot work together, if they cannot. */
  conflict?(options: JobOptions): string | undefined;
  /** The hook for the pushes of a job with these options, if they call for one. It throws if that job cannot have them. */
  pushHook?(options: JobOptions, definition: Definition): PushHook | undefined;
}

/** The side of a feature that acts on jobs in Redis. They are listed in features.ts. */
export interface Feature {
  /**
   * Writes that commit with an outcome. It is asked of every job, so it first looks for its own mark in the payload.
   * There is no run when the job never started, was recovered from a dead worker, or is moved by hand.
   */
  effects?(job: Payload, outcome: Outcome, run?: Run): readonly Effect[] | undefined;
  /** Writes that commit when a job in a sorted set is given another due time by hand. Times are epoch milliseconds. */
  rescheduled?(job: Payload, from: number, to: number): readonly Effect[] | undefined;
  /** Undoes a screen for a `job.payload` that the lease thread puts back, where `effects` cannot be asked. */
  readonly handedBack?: Effect;
  /** Called as a worker boots. An error here stops the boot. */
  start?(worker: Worker): Awaitable<Plugin | undefined>;
}

/** A feature at work in one worker. */
export interface Plugin {
  /**
   * Asked before every job starts, also of a class that this worker lacks. An outcome ends the run there, and an
   * error fails it. It gives undefined, not a promise, for a job that is none of its business.
   */
  admit?(run: Run): Awaitable<Outcome | undefined>;
  /** A run's outcome is decided. Redis may not have it yet. */
  ended?(run: Run, outcome: Outcome): void;
  /** The outcome is decided, and the handler has returned too. */
  vacated?(run: Run): void;
  /** What it serves on the health port, by path. */
  readonly pages?: Readonly<Record<string, Page>>;
  /** The worker's last job has ended or been put back. */
  stop?(): Awaitable<void>;
}

/** A page on the health port, to which each of a supervisor's workers gives a part. Parts are copied between processes. */
export interface Page<Part = unknown> {
  collect(): Awaitable<Part>;
  /** Called in one of the workers. */
  render(parts: Part[]): Awaitable<{ readonly type: string; readonly body: string }>;
  /** Folds the last parts of workers that have ended into one that is rendered from then on, so that totals never fall. */
  keep?(parts: Part[]): Awaitable<Part>;
}

/** Work that repeats in the background of a worker. */
export interface Routine {
  /** Runs the task now, if it is not running. */
  wake(): void;
  /** Resolves when the task is not running, and will not again. */
  stop(): Promise<void>;
}

/** Fetches from a queue that also holds other processes' jobs. */
export interface Picker {
  /** See `Demand.pickers`. */
  readonly effect: Effect;
  /** Another queue that it takes from, which an idle worker must watch too. */
  readonly beside: string;
}

/** What a plugin can ask of its worker. */
export interface Worker extends Host {
  readonly identity: string;
  readonly registry: Registry;
  readonly queues: readonly string[];
  readonly concurrency: number;
  /** A worker is quiet from when it stops fetching, as it does before it stops. */
  readonly phase: "starting" | "working" | "quiet";
  /** Whether it was started by `startServer`, and not by the command line. */
  readonly isEmbedded: boolean;
  /** Without one, nobody can ask for a page. */
  readonly hasHealthPort: boolean;
  /** The runs whose outcome is not decided yet. */
  running(): Iterable<Run>;
  /** Fetches now, and from now on, through a source (see `Demand`). `undefined` goes back to the queues alone. */
  fetchThrough(source: Effect | undefined): void;
  /** From now on, takes from this queue only what a picker chooses. `undefined` goes back to taking all of it. */
  pickFrom(queue: string, picker: Picker | undefined): void;
  /** From now on, shows what it fetches to a screen (see `Demand`), or to none. */
  screenWith(screen: Effect | undefined): void;
  /** Fetches nothing from a queue for a while. */
  restQueue(queue: string, milliseconds: number): void;
  /**
   * Runs a task now, and again after each pause, until the worker stops. The task may give the length of the next
   * pause. Its errors are reported, and Redis being away is logged only once.
   */
  every(name: string, pauseMs: number, task: () => Promise<number | void>): Routine;
}
