import { inspect } from "node:util";
import { isDuration, toMilliseconds, type Duration } from "../base/duration.js";
import { singleton } from "../base/singleton.js";
import { Handle } from "../define/handle.js";
import { defineJobClass, JobBase, type JobStatics } from "../define/job-class.js";
import type { Definition } from "../job/definition.js";
import type { JobOptions } from "../job/options.js";
import type { Run } from "../job/run.js";
import { currentScope, withScope } from "../logging/scope.js";
import { recorded } from "../results/mark.js";
import { Unrecorded, type Conductor } from "./conductor.js";
import type { Stay } from "./stay.js";

const MAX_STEP_NAME_LENGTH = 1_000;

declare module "../job/definition.js" {
  interface Definition {
    readonly isWorkflow?: boolean;
  }
}

/** A worker puts a run's stay here as it admits it. */
export const stays = singleton("workflow-stays", () => new WeakMap<Run, Stay>());

abstract class WorkflowBase extends JobBase {
  /** Runs `work` once. A replay gets its recorded value, or its recorded error. */
  protected async step<T>(name: string, work: () => T): Promise<Awaited<T>> {
    if (typeof name !== "string" || name.length > MAX_STEP_NAME_LENGTH || typeof work !== "function") {
      throw new TypeError(
        `step takes a name of up to ${MAX_STEP_NAME_LENGTH} characters, and then the function to run`,
      );
    }
    return conductor().step(name.toWellFormed(), work) as Promise<Awaited<T>>;
  }

  /** Waits for this long, or until then, holding no slot and no memory. */
  protected async sleep(length: Duration | Date): Promise<void> {
    if (isDuration(length)) return conductor().sleep(length, toMilliseconds(length));
    if (!(length instanceof Date) || Number.isNaN(length.getTime())) {
      throw new TypeError(`sleep takes a duration such as "30s" or "7d", or a Date, but got ${inspect(length)}`);
    }
    return conductor().sleep(`until ${length.toISOString()}`, Math.max(0, length.getTime() - Date.now()));
  }
}

export declare abstract class WorkflowInstance extends WorkflowBase {
  // oxlint-disable-next-line typescript/no-explicit-any
  abstract perform(...args: any[]): unknown;
}

export type WorkflowClass = (abstract new () => WorkflowInstance) & JobStatics;

/** The base of a job whose children, steps and sleeps are recorded, so that it can go on in any worker. */
export function Workflow(name: string, options: JobOptions = {}): WorkflowClass {
  return defineJobClass<WorkflowInstance>({
    kind: "Workflow",
    name,
    options,
    Base: WorkflowBase,
    method: "perform",
    perform: (instance, args) => instance.perform(...args),
    handle: workflowHandle,
  }) as WorkflowClass;
}

/** The handle of a workflow whose code is the definition's `perform`. */
export function workflowHandle(definition: Definition): Handle {
  const perform = (args: unknown[], run: Run): unknown => {
    const code = (): unknown => definition.perform!(args, run);
    return stays.get(run)?.perform(code) ?? withScope({ ...currentScope(), conductor: new Unrecorded() }, code);
  };
  const workflow = { ...definition, perform, isWorkflow: true, isAlwaysRecorded: true };
  return new Handle(workflow, definition.options, { adapt: recorded });
}

function conductor(): Conductor {
  return currentScope().conductor ?? new Unrecorded();
}
