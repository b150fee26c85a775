import type { Logger } from "pino";
import type { Duration } from "../base/duration.js";
import type { BulkOptions } from "../client/fields.js";
import type { Definition } from "../job/definition.js";
import type { JobOptions, PushOptions } from "../job/options.js";
import { currentJob, type JobContext, type Run } from "../job/run.js";
import { logger } from "../logging/logger.js";
import type { BulkDispatch, Dispatch, JobRun } from "../results/job-run.js";
import { newJid } from "../wire/jid.js";
import { DEFAULT_QUEUE } from "../wire/payload.js";
import type { Jid, JsonArgs } from "../wire/values.js";
import { checkJobOptions, checkName } from "./check-options.js";
import { delegateToHandle, Handle } from "./handle.js";
import type { Fn, JobHandle, Returned } from "./types.js";

/** A new instance runs each job. */
export abstract class JobBase {
  readonly #context: JobContext = currentJob() ?? detachedContext();

  get jid(): Jid {
    return this.#context.jid;
  }

  get logger(): Logger {
    return this.#context.logger;
  }

  /** Aborts when the job should stop: at its timeout, or when its worker must let go of it. */
  get signal(): AbortSignal {
    return this.#context.signal;
  }
}

export declare abstract class JobInstance extends JobBase {
  // oxlint-disable-next-line typescript/no-explicit-any
  abstract perform(...args: any[]): unknown;
}

export type Performer = { prototype: { perform: Fn } };
export type PerformArgs<C extends Performer> = JsonArgs<Parameters<C["prototype"]["perform"]>>;
export type PerformResult<C extends Performer> = Returned<C["prototype"]["perform"]>;

/** Statics have no polymorphic `this` type, so each one takes the subclass as its `this` parameter. */
export interface JobStatics {
  performAsync<C extends Performer>(this: C, ...args: PerformArgs<C>): Promise<Jid | null>;
  performIn<C extends Performer>(this: C, delay: number | Duration, ...args: PerformArgs<C>): Promise<Jid | null>;
  performAt<C extends Performer>(this: C, time: Date, ...args: PerformArgs<C>): Promise<Jid | null>;
  performBulk<C extends Performer>(
    this: C,
    rows: readonly Readonly<PerformArgs<C>>[],
    options?: BulkOptions,
  ): Promise<(Jid | null)[]>;
  dispatch<C extends Performer>(this: C, ...args: PerformArgs<C>): Dispatch<PerformResult<C>>;
  dispatchIn<C extends Performer>(
    this: C,
    delay: number | Duration,
    ...args: PerformArgs<C>
  ): Dispatch<PerformResult<C>>;
  dispatchAt<C extends Performer>(this: C, time: Date, ...args: PerformArgs<C>): Dispatch<PerformResult<C>>;
  dispatchBulk<C extends Performer>(this: C, rows: readonly Readonly<PerformArgs<C>>[]): BulkDispatch<PerformResult<C>>;
  attach<C extends Performer>(this: C, jid: Jid): JobRun<PerformResult<C>>;
  set<C extends Performer>(this: C, options: PushOptions): JobHandle<PerformArgs<C>, PerformResult<C>>;
}

export type JobClass = (abstract new () => JobInstance) & JobStatics;

/** The base of a job class: `class HardJob extends Job("HardJob") { perform() {} }`. */
export function Job(name: string, options: JobOptions = {}): JobClass {
  return defineJobClass<JobInstance>({
    kind: "Job",
    name,
    options,
    Base: JobBase,
    method: "perform",
    perform: (instance, args) => instance.perform(...args),
  }) as JobClass;
}

/** A kind of job that users write as a subclass. */
export interface ClassStyle<I extends JobBase> {
  /** The function that users call, for messages. */
  readonly kind: string;
  readonly name: string;
  readonly options: JobOptions;
  readonly Base: abstract new () => JobBase;
  /** The method that a subclass must have. */
  readonly method: keyof I & string;
  perform(instance: I, args: unknown[], run: Run): unknown;
  /** Makes the handle, if it is to be other than a plain one. */
  handle?(definition: Definition): Handle;
}

export function defineJobClass<I extends JobBase>(style: ClassStyle<I>): abstract new () => JobBase {
  const { kind, name, method } = style;
  const where = `${kind}("${checkName(name, kind)}")`;
  const options = checkJobOptions(style.options, where);
  const handles = new WeakMap<object, Handle>();

  function define(Subclass: new () => I): Definition {
    const parent = Object.getPrototypeOf(Subclass.prototype) as object;
    const flaw =
      method in parent
        ? `${Subclass.name} inherits the name "${name}" from another job. Extend ${kind}() with a name of its own, and share code through a function.`
        : undefined;
    const perform = (args: unknown[], run: Run): unknown => {
      const instance = new Subclass();
      if (typeof instance[method] !== "function") throw new TypeError(`${name} has no ${method} method`);
      return style.perform(instance, args, run);
    };
    return { name, options, perform, flaw };
  }

  abstract class Named extends style.Base {}
  return delegateToHandle(Named, (Subclass) => {
    if (typeof Subclass !== "function")
      throw new TypeError(`${where}: call its methods on the class, as in (id) => ${name}.performAsync(id)`);
    let handle = handles.get(Subclass);
    if (!handle) {
      const definition = define(Subclass as unknown as new () => I);
      handles.set(Subclass, (handle = style.handle?.(definition) ?? new Handle(definition)));
    }
    return handle;
  });
}

/** For an instance that a unit test makes itself. */
function detachedContext(): JobContext {
  const payload = { class: "", args: [], jid: newJid(), queue: DEFAULT_QUEUE };
  return { jid: payload.jid, queue: payload.queue, attempt: 1, payload, logger, signal: new AbortController().signal };
}
