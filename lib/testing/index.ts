import * as v from "valibot";
import { singleton } from "../base/singleton.js";
import { optionsSchema, validate } from "../base/validate.js";
import { replaceBackend } from "../client/client.js";
import type { Push } from "../client/push.js";
import { definitionOf } from "../job/definition.js";
import { decodeJson } from "../wire/decode.js";
import type { Payload } from "../wire/payload.js";
import { Memory, originOf } from "./memory.js";

export interface TestOptions {
  /** Jobs to run for pushes that only name a class: those of `push`, and stand-ins for a `remoteJob`. */
  jobs?: object;
}

/** A waiting job as a worker would read it. A scheduled one also has `at`, in epoch seconds. */
export type EnqueuedJob = Payload & { at?: number };

const mode = singleton("test-mode", (): { memory?: Memory } => ({}));
const testSchema = optionsSchema({ jobs: v.optional(v.any()) });

/** From now on jobs wait in memory, until `drain` runs them. Any that were waiting are forgotten. */
export function fake(options: TestOptions = {}): void {
  use(new Memory(false, validate(testSchema, options, "fake").jobs as object | undefined));
}

/** From now on a push runs its job at once, even a scheduled one, and rejects with the job's error. */
export function inline(options: TestOptions = {}): void {
  use(new Memory(true, validate(testSchema, options, "inline").jobs as object | undefined));
}

/** Pushes go to Redis again. */
export function disable(): void {
  use(undefined);
}

/** The jobs that wait, oldest first: all of them, or those of one job or class name. */
export function jobs(job?: object | string): EnqueuedJob[] {
  return [...memory("jobs").pushes].filter(matcher(job)).map(({ text, dueAt }) => {
    const payload = decodeJson(text) as Payload;
    return dueAt === undefined ? payload : { ...payload, at: dueAt / 1000 };
  });
}

/**
 * Runs the waiting jobs, scheduled ones too, and any that they enqueue, and says how many ran. It rejects with the
 * first failure. Jobs that run elsewhere, such as in Ruby, stay in `jobs()`.
 */
export async function drain(job?: object | string): Promise<number> {
  return memory("drain").drain(matcher(job));
}

/** Forgets the waiting jobs: all of them, or those of one job or class name. */
export function clear(job?: object | string): void {
  const backend = memory("clear");
  for (const push of [...backend.pushes].filter(matcher(job))) backend.forget(push);
}

function use(next: Memory | undefined): void {
  replaceBackend((mode.memory = next));
}

function memory(caller: string): Memory {
  if (!mode.memory) throw new Error(`${caller}() needs a test mode. Call fake() or inline() first.`);
  return mode.memory;
}

function matcher(job: object | string | undefined): (push: Push) => boolean {
  if (job === undefined) return () => true;
  const definition = definitionOf(job);
  if (definition?.whole) return (push) => originOf(push) === definition;
  const name = definition?.name ?? job;
  if (typeof name !== "string") throw new TypeError("Expected a job, or the name of its class");
  return (push) => push.job.class === name || push.job.wrapped === name;
}
