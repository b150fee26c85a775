import { inspect } from "node:util";
import type { Duration } from "../base/duration.js";
import { enqueueBulk } from "../client/bulk.js";
import { currentClient, type Client } from "../client/client.js";
import { enqueue } from "../client/enqueue.js";
import { dueAt, dueIn, dueTimes, type BulkOptions } from "../client/fields.js";
import type { Template } from "../client/push.js";
import { DEFINITION, type Definition } from "../job/definition.js";
import { wireFields, type JobOptions, type PushOptions } from "../job/options.js";
import {
  AttachedRun,
  bulkDispatchOf,
  dispatchOf,
  type BulkDispatch,
  type Dispatch,
  type JobRun,
} from "../results/job-run.js";
import { dispatched } from "../results/mark.js";
import type { Subject } from "../results/wait.js";
import type { Jid } from "../wire/values.js";
import { checkPushOptions } from "./check-options.js";
import { optionFeatures } from "./option-features.js";

/** How a kind of job turns a call into a payload. */
export interface Style {
  /** The payload's args for a call's arguments. By default they are the same. */
  readonly toWire?: (args: readonly unknown[]) => readonly unknown[];
  /** Changes what the handle's pushes have in common, such as their class or their hooks. */
  readonly adapt?: (template: Template, options: JobOptions) => Template;
}

/** The one handle that every way of defining a job ends in. The types in types.ts describe it to users. */
export class Handle {
  readonly [DEFINITION]: Definition;
  readonly template: Template;
  #dispatched: Template | undefined;

  constructor(
    definition: Definition,
    readonly options: JobOptions = definition.options,
    readonly style: Style = {},
  ) {
    this[DEFINITION] = definition;
    const hooks = optionFeatures.flatMap((feature) => feature.pushHook?.(options, definition) ?? []);
    const template = { fields: wireFields(definition.name, options), hooks, origin: definition };
    this.template = style.adapt?.(template, options) ?? template;
  }

  get client(): Client {
    return this.options.client ?? currentClient();
  }

  performAsync(...args: unknown[]): Promise<Jid | null> {
    return this.push(args);
  }

  async performIn(delay: number | Duration, ...args: unknown[]): Promise<Jid | null> {
    return this.push(args, dueIn(delay, this[DEFINITION].name));
  }

  async performAt(time: Date, ...args: unknown[]): Promise<Jid | null> {
    return this.push(args, dueAt(time, this[DEFINITION].name));
  }

  async performBulk(rows: readonly unknown[][], options?: BulkOptions): Promise<(Jid | null)[]> {
    return this.pushBulk(rows, this.template, options && dueTimes(options, this[DEFINITION].name));
  }

  dispatch(...args: unknown[]): Dispatch<unknown> {
    return dispatchOf(this.push(args, undefined, this.#forDispatch), this.#subject);
  }

  dispatchIn(delay: number | Duration, ...args: unknown[]): Dispatch<unknown> {
    const push = async () => this.push(args, dueIn(delay, this[DEFINITION].name), this.#forDispatch);
    return dispatchOf(push(), this.#subject);
  }

  dispatchAt(time: Date, ...args: unknown[]): Dispatch<unknown> {
    const push = async () => this.push(args, dueAt(time, this[DEFINITION].name), this.#forDispatch);
    return dispatchOf(push(), this.#subject);
  }

  dispatchBulk(rows: readonly unknown[][]): BulkDispatch<unknown> {
    return bulkDispatchOf(this.pushBulk(rows, this.#forDispatch), this.#subject);
  }

  attach(jid: Jid): JobRun<unknown> {
    if (typeof jid !== "string" || !/^\S{1,255}$/.test(jid)) {
      throw new TypeError(
        `${this[DEFINITION].name}.attach: expected the jid that dispatch gave, but got ${inspect(jid)}`,
      );
    }
    return new AttachedRun(jid, this.#subject);
  }

  set(options: PushOptions): Handle {
    const definition = this[DEFINITION];
    return new Handle(definition, checkPushOptions(this.options, options, `${definition.name}.set`), this.style);
  }

  /** One push. A feature passes its own template to add a hook to this push alone. */
  push(args: readonly unknown[], due?: number, template: Template = this.template): Promise<Jid | null> {
    try {
      this.#refuseIfFlawed();
      return enqueue(this.client, template, this.style.toWire?.(args) ?? args, due);
    } catch (error) {
      return Promise.reject(error as Error);
    }
  }

  async pushBulk(
    rows: readonly unknown[][],
    template: Template = this.template,
    due?: number | number[],
  ): Promise<(Jid | null)[]> {
    this.#refuseIfFlawed();
    const { toWire } = this.style;
    // What is not a list of lists is passed on as it is, to be refused with the right words.
    const wired =
      toWire && Array.isArray(rows) ? rows.map((row: unknown[]) => (Array.isArray(row) ? toWire(row) : row)) : rows;
    return enqueueBulk(this.client, template, wired, due);
  }

  /** A subclass has its parent's name, so a worker would run the parent's code for it. */
  #refuseIfFlawed(): void {
    const { flaw } = this[DEFINITION];
    if (flaw) throw new TypeError(flaw);
  }

  get #forDispatch(): Template {
    return (this.#dispatched ??= dispatched(this.template, this.options));
  }

  get #subject(): Subject {
    const { name, perform } = this[DEFINITION];
    return { client: this.client, name, queue: this.template.fields.queue, isRemote: perform === undefined };
  }
}

/** The methods that users call on a handle. */
const METHODS = [
  "performAsync",
  "performIn",
  "performAt",
  "performBulk",
  "dispatch",
  "dispatchIn",
  "dispatchAt",
  "dispatchBulk",
  "attach",
  "set",
] as const;

/** Where something that stands for a handle, such as a job class, keeps it. */
const HANDLE = Symbol.for("ts-sidekiq.handle");

/** Gives `target` a handle's methods. `handleFor` gets the receiver, which for a class may be a subclass. */
export function delegateToHandle<T extends object>(target: T, handleFor: (receiver: T) => Handle): T {
  for (const name of METHODS) {
    const value = function (this: T, ...args: unknown[]): unknown {
      const handle = handleFor(this);
      return Reflect.apply(handle[name], handle, args);
    };
    Object.defineProperty(target, name, { value, writable: true, configurable: true });
  }
  return Object.defineProperties(target, {
    [HANDLE]: {
      get(this: T) {
        return handleFor(this);
      },
    },
    [DEFINITION]: {
      get(this: T) {
        return handleFor(this)[DEFINITION];
      },
    },
  });
}

/** The handle behind a job of any style. */
export function handleOf(job: unknown, where: string): Handle {
  const { [HANDLE]: handle, [DEFINITION]: definition } = Object(job) as {
    [HANDLE]?: Handle;
    [DEFINITION]?: Definition;
  };
  if (!definition)
    throw new TypeError(`${where}: expected a job, as made by Job, defineJob or remoteJob, but got ${typeof job}`);
  return handle ?? (job as Handle);
}
