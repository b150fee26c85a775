import { PREFIX } from "../keys.js";

const ROOT = `${PREFIX}limit:`;

/** A lane is one key of one limit. Each of these goes with its last job, unless it says otherwise. */
export const limits = {
  /** Hash: a lane's terms and state. Once idle, it lasts until its rate would allow another start. */
  lane: (id: string) => `${ROOT}lane:${id}`,
  /** Sorted set, named by lane and then queue: the jobs that wait, by ticket. */
  line: `${ROOT}line:`,
  /** Sorted set: the lanes with a line for this queue, by when one may start. A full lane is at infinity. */
  due: (queue: string) => `${ROOT}due:${queue}`,
  /** Sorted set, with a TTL: the tickets of jobs that have left this queue for a line, by the payload's SHA-1. */
  arrivals: (queue: string) => `${ROOT}arrivals:${queue}`,
  /** String, with a TTL: the last ticket. */
  ticket: `${ROOT}ticket`,
  /** Hash: the ticket and lane of each job that a worker holds, by claim. */
  permits: `${ROOT}permits`,
  /** Hash: for each permit that has outlived its claim, the worker where the handler still runs. */
  lingering: `${ROOT}lingering`,
  /** Hash: how many jobs wait, by limit and queue with a line break between them. */
  waiting: `${ROOT}waiting`,
  /** Hash, with a TTL: when a worker with the limit last served the queue, and which, by the same fields. */
  keepers: `${ROOT}keepers`,
} as const;
