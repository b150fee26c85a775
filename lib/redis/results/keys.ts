import { PREFIX } from "../keys.js";

export const results = {
  /** Hash, with a TTL: a dispatched job's `class`, `state`, `due`, `progress` and `ending`, and its waiters. */
  run: (jid: string) => `${PREFIX}run:${jid}`,
  /** List, with a TTL: notices for one waiting process, each a topic, a space and a body. */
  inbox: (id: string) => `${PREFIX}inbox:${id}`,
  /** String, with a TTL: the job that was cancelled last, so that a worker learns in one read that none was. */
  cancelled: `${PREFIX}cancelled`,
} as const;

export const workflows = {
  /** Hash, with a TTL: a workflow's calls by key, and its own fields, which start with a dot. */
  journal: (jid: string) => `${PREFIX}journal:${jid}`,
  /** List, with the journal's TTL: how its calls ended, in order. */
  events: (jid: string) => `${PREFIX}events:${jid}`,
  /** Sorted set, capped: workflows by when they first ran. */
  index: `${PREFIX}workflows`,
} as const;

/** How long a record outlasts the time at which its job is due. A default retry policy is over within it. */
export const PENDING_SECONDS = 30 * 24 * 60 * 60;

/** As long as the dead set keeps a job, and so as long as it can be resumed. */
export const RESUMABLE_SECONDS = 180 * 24 * 60 * 60;

export const INBOX_SECONDS = 10 * 60;
