/** An iterable job's progress, for a process that need not have loaded the job. Ruby's jobs keep the same state. */

export {
  cancelIteration,
  readStates as readProgress,
  type IterationState as Progress,
} from "../redis/iterable/state.js";
