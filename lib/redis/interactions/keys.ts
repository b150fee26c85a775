import { PREFIX } from "../keys.js";

/** All of them expire. The sorted sets have one score, and are ordered by their members. */
export const keys = {
  /** Sorted set: every interaction's key. Each is also in one of the next two. */
  all: `${PREFIX}interactions`,
  withTasks: `${PREFIX}interactions:with-tasks`,
  withoutTasks: `${PREFIX}interactions:without-tasks`,
  /** Hash: how many tasks each interaction has, and under `total` their sum. */
  sizes: `${PREFIX}interactions:sizes`,
  /** With an interaction's key after it, a hash: its record, and a count for each state of its tasks. */
  record: `${PREFIX}interaction:`,
} as const;

/** What follows a record's name in the names of its other keys. */
export const parts = {
  /** Hash: for each jid, a line each for its run's path, its origin, state, first start and progress. */
  tasks: ":tasks",
  /** Sorted set: the tasks' order. See tree.ts. */
  tree: ":tree",
  /** Sorted set: the tasks that have ever failed, so that a few failures are found quickly among many tasks. */
  failed: ":failed",
} as const;

/** The states that put a task among the failed. */
export const FAILED_STATES = ["retrying", "dead", "discarded"];
