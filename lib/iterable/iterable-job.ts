import { inspect } from "node:util";
import type { Awaitable } from "../base/awaitable.js";
import type { Client } from "../client/client.js";
import { Handle, handleOf } from "../define/handle.js";
import { defineJobClass, JobBase, type JobStatics } from "../define/job-class.js";
import type { JobOptions } from "../job/options.js";
import { currentScope } from "../logging/scope.js";
import { cancelIteration, readProgress, type Progress } from "../redis/iterable/state.js";
import type { Jid } from "../wire/values.js";
import { iterate, type Iterating } from "./iterate.js";

declare module "../client/push.js" {
  interface Backend {
    /** Where a test mode keeps the state of iterable jobs. */
    readonly iterations?: IterationStore;
  }
}

export interface IterationStore {
  read(jid: Jid): Promise<Progress | undefined>;
  cancel(jid: Jid): Promise<void>;
}

// A subclass narrows these to its own arguments, item and cursor.
// oxlint-disable-next-line typescript/no-explicit-any
type Own = any;

/** Every hook is given the job's arguments. */
abstract class IterableBase extends JobBase {
  readonly #run = currentScope().run;

  /** Only a type, from which the class's `performAsync` and `dispatch` take theirs. */
  declare readonly perform: (...args: ArgsOf<this["items"]>) => ReturnType<this["onComplete"]>;

  /** Yields `[item, cursor]` for each item after `cursor`, which is undefined until an item has been finished. */
  abstract items(args: Own, cursor: Own): AsyncIterable<readonly unknown[]> | Iterable<readonly unknown[]>;

  abstract eachIteration(item: Own, ...args: Own[]): unknown;

  /** How many items there are in all, for the dashboard. It is asked once. */
  total(..._args: Own[]): Awaitable<number | undefined> {
    return undefined;
  }

  /** Before the first item. */
  onStart(..._args: Own[]): Awaitable<void> {}

  /** Before going on from a cursor. */
  onResume(..._args: Own[]): Awaitable<void> {}

  /** Whenever the loop ends, for any reason. */
  onStop(..._args: Own[]): Awaitable<void> {}

  onCancel(..._args: Own[]): Awaitable<void> {}

  /** After the last item. What it returns is the job's result. */
  onComplete(..._args: Own[]): unknown {
    return undefined;
  }

  /** Takes no more items, and ends the job as cancelled. */
  cancel(): void {
    this.#run?.iteration?.cancel();
  }
}

type ArgsOf<Items> = Items extends (args: infer Args extends readonly unknown[], cursor: never) => unknown
  ? Items extends () => unknown
    ? []
    : [...Args]
  : never;

export interface IterableStatics extends JobStatics {
  /** Stops the job if it is running, and keeps it from going on if it is not. */
  cancel(jid: Jid): Promise<void>;
  /** Undefined before the job has started, and once it is over. */
  progress(jid: Jid): Promise<Progress | undefined>;
}

export type IterableJobClass = (abstract new () => IterableBase) & IterableStatics;
export type { IterableBase };

/** The base of a long job that works item by item, and goes on from its cursor after a deploy, a failure or a crash. */
export function IterableJob(name: string, options: JobOptions = {}): IterableJobClass {
  const Named = defineJobClass<IterableBase>({
    kind: "IterableJob",
    name,
    options,
    Base: IterableBase,
    method: "items",
    perform(job, args, run) {
      if (typeof job.eachIteration !== "function") throw new TypeError(`${name} has no eachIteration method`);
      if (job.perform !== undefined) throw new TypeError(`${name} is iterable, so it must not define perform`);
      return iterate(job as Iterating, args, run);
    },
    handle: (definition) => new Handle({ ...definition, isIterable: true }),
  });

  function storeFor(jid: Jid, method: string): IterationStore {
    if (typeof jid !== "string") throw new TypeError(`${name}.${method}: expected a jid, but got ${inspect(jid)}`);
    return storeOf(handleOf(Named, name).client);
  }
  return Object.assign(Named, {
    cancel: async (jid: Jid) => storeFor(jid, "cancel").cancel(jid),
    progress: async (jid: Jid) => storeFor(jid, "progress").read(jid),
  }) as IterableJobClass;
}

function storeOf(client: Client): IterationStore {
  return (
    client.backend.iterations ?? {
      read: async (jid) => (await readProgress(client.connection, [jid])).get(jid),
      cancel: (jid) => cancelIteration(client.connection, jid),
    }
  );
}
