import * as v from "valibot";
import { durationSchema, toMilliseconds, type Duration } from "../base/duration.js";
import { singleton } from "../base/singleton.js";
import { functionSchema, optionsSchema, validate, wholeNumberSchema } from "../base/validate.js";
import type { Retention } from "../redis/interactions/save.js";
import type { Payload } from "../wire/payload.js";
import type { Details, Interaction, InteractionStore } from "./types.js";

export interface InteractionSettings {
  /** How long Redis keeps a record and its tasks, from its start. Defaults to "7d". */
  keep?: Duration;
  /** How many records Redis keeps. Defaults to 10,000. */
  maxInteractions?: number;
  /** How many tasks Redis keeps, over all records. Defaults to 200,000. */
  maxTasks?: number;
  /** Keeps the records somewhere else. Give it to the workers too. */
  store?: InteractionStore;
  /** Makes the record, from what would be recorded. Giving null at the start leaves the interaction unrecorded. */
  record?: (draft: Interaction) => Partial<Pick<Interaction, "name" | "user" | "details">> | null;
  /** What to keep with a task, such as some of its args. By default nothing. */
  taskDetails?: (job: Readonly<Payload>) => Details | undefined;
}

const STORE_METHODS = ["save", "saveTasks", "list", "tasks"];

const settingsSchema = optionsSchema({
  keep: v.optional(
    v.pipe(
      durationSchema,
      v.check(
        (keep) => toMilliseconds(keep) > 0 && toMilliseconds(keep) <= toMilliseconds("3650d"),
        "must be above zero and at most 3650 days",
      ),
    ),
  ),
  maxInteractions: v.optional(wholeNumberSchema(1, 1_000_000)),
  maxTasks: v.optional(wholeNumberSchema(0, 10_000_000)),
  store: v.optional(
    v.custom(
      (store) => STORE_METHODS.every((name) => typeof (Object(store) as Record<string, unknown>)[name] === "function"),
      `must have the methods ${STORE_METHODS.join(", ")}`,
    ),
  ),
  record: v.optional(functionSchema()),
  taskDetails: v.optional(functionSchema()),
});

export const settings: Readonly<InteractionSettings> = singleton("interaction-settings", () => ({}));

/** Sets the given options and keeps the others. `undefined` restores a default. */
export function configureInteractions(options: InteractionSettings): void {
  Object.assign(settings, validate(settingsSchema, options, "configureInteractions"));
}

export function retention(): Retention {
  const { keep = "7d", maxInteractions = 10_000, maxTasks = 200_000 } = settings;
  return { keepMs: toMilliseconds(keep), maxInteractions, maxTasks };
}
