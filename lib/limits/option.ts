import * as v from "valibot";
import { functionSchema, optionsSchema, wholeNumberSchema } from "../base/validate.js";
import { nameSchema } from "../client/fields.js";
import type { Push } from "../client/push.js";
import type { Definition } from "../job/definition.js";
import type { OptionFeature } from "../job/feature.js";
import { currentScope } from "../logging/scope.js";
import { laneOf, termsOf } from "./limit.js";
import { rateSchema } from "./rate.js";

const limitSchema = v.pipe(
  optionsSchema({
    rate: v.optional(rateSchema),
    concurrency: v.optional(wholeNumberSchema(1)),
    key: v.optional(functionSchema()),
    name: v.optional(nameSchema),
  }),
  v.check(
    ({ rate, concurrency }) => rate !== undefined || concurrency !== undefined,
    'needs a rate or a concurrency, as in { rate: "10/s" }',
  ),
);

export const limitOption: OptionFeature = {
  runOptions: { limit: v.optional(limitSchema) },
  pushHook: ({ limit }) => (limit?.concurrency === undefined ? undefined : refuseDeadlock),
};

/** Parents that wait for children in their own lane hang once they hold every permit, which is only under load. */
function refuseDeadlock({ job, template }: Push): void {
  const { run, gate } = currentScope();
  // A gate is a workflow's, which leaves its worker to wait, and so gives up its permit.
  if (job.result_ttl === undefined || gate || !run?.definition?.options.limit || run.hasEnded) return;
  const child = template.origin as Definition;
  if (laneOf(run.definition, run.payload.args) !== laneOf(child, job.args)) return;
  throw new Error(
    `${run.definition.name} cannot dispatch ${child.name}: both are under the concurrency limit "${termsOf(child).name}" with the same key, ` +
      "so the child could wait for ever for its parent's permit. Make the parent a Workflow, or use performAsync if it needs no result.",
  );
}
