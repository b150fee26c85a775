import { summarize, toError } from "../base/thrown.js";
import { checkJobOptions, checkName } from "../define/check-options.js";
import { handleOf, type Handle } from "../define/handle.js";
import type { PerformArgs, Performer, PerformResult } from "../define/job-class.js";
import type { JobHandle } from "../define/types.js";
import { DEFINITION } from "../job/definition.js";
import { FatalJobError } from "../job/errors.js";
import type { JobOptions } from "../job/options.js";
import { workflowHandle } from "./workflow.js";

type ArgsOf<J> = J extends { attach: unknown } & Performer & (abstract new () => unknown)
  ? PerformArgs<J>
  : J extends JobHandle<infer A, unknown>
    ? A
    : never;

type ResultOf<J> = J extends Performer & (abstract new () => unknown)
  ? PerformResult<J>
  : J extends { attach(jid: string): { wait(): Promise<infer R> } }
    ? R
    : never;

/** No job has this type, and its name is what the compiler error shows. */
export interface Mismatch<Given, Wanted> {
  readonly "this step cannot take the result of the step before it": { given: Given; wanted: Wanted };
}

/** The steps, with each one that cannot follow the one before it replaced by Mismatch. */
type Fitting<Steps, Before = never> = Steps extends readonly [infer Step, ...infer Rest]
  ? readonly [[Before] extends [never] ? Step : Follows<Step, ResultOf<Before>>, ...Fitting<Rest, Step>]
  : readonly [];

type Follows<Step, Given> =
  ArgsOf<Step> extends []
    ? Step
    : ([Given] extends [void] ? [] : [Given]) extends ArgsOf<Step>
      ? Step
      : Mismatch<Given, ArgsOf<Step>>;

type Last<Steps> = Steps extends readonly [...unknown[], infer Step] ? Step : never;
type Step = { attach: unknown };

/**
 * A job that runs the steps one after another. The first gets the chain's arguments, and each of the others gets
 * the result before it. When a step is dead, so is the chain, with a ChainStepError.
 */
export function chain<const Steps extends readonly [Step, ...Step[]]>(
  name: string,
  steps: Steps & NoInfer<Fitting<Steps>>,
  options: JobOptions = {},
): JobHandle<ArgsOf<Steps[0]>, ResultOf<Last<Steps>>> {
  const where = `chain("${checkName(name, "chain")}")`;
  if (!Array.isArray(steps) || !steps[0]) throw new TypeError(`${where}: the steps are an array of one job or more`);
  const handles = steps.map((step, index) => handleOf(step, `${where}, step ${index + 1}`));
  const perform = (args: unknown[]): Promise<unknown> => runSteps(name, handles, args);
  return workflowHandle({ name, options: checkJobOptions(options, where), perform }) as never;
}

async function runSteps(name: string, steps: readonly Handle[], firstArgs: unknown[]): Promise<unknown> {
  let result: unknown;
  for (const [index, step] of steps.entries()) {
    try {
      result = await step.dispatch(...(index === 0 ? firstArgs : [result])).wait();
    } catch (thrown) {
      const cause = toError(thrown);
      const { name: kind, message } = summarize(cause);
      const stepName = step[DEFINITION].name;
      const error = new FatalJobError(
        `${name} failed at step ${index + 1} of ${steps.length}, ${stepName}: ${kind}: ${message}`,
        { cause },
      );
      throw Object.assign(error, { name: "ChainStepError", step: stepName, stepNumber: index + 1 });
    }
  }
  return result;
}
