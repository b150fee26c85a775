import { Interactions as Reader } from "../interactions/reader.js";
import { clientOf, type Source } from "./source.js";

export type { Durations } from "../interactions/reader.js";
export {
  INTERACTION_STATES,
  TASK_STATES,
  type InteractionFilter,
  type StoredInteraction,
  type Task,
  type TaskState,
} from "../interactions/types.js";

/** The recorded interactions, and the tasks beneath each. */
export class Interactions extends Reader {
  constructor(source: Source = {}) {
    super(clientOf(source));
  }
}
export type { Page as InteractionPage } from "../interactions/types.js";
