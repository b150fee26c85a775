import { PREFIX } from "../keys.js";

export const uniqueKeys = {
  /** String, with a TTL: the jid of the job that holds the lock. */
  lock: (digest: string) => `${PREFIX}unique:${digest}`,
  /** Hash, with a TTL: the `jid` and `payload` of a debounced job in the schedule, and what its burst has settled. */
  burst: (digest: string) => `${PREFIX}debounce:${digest}`,
} as const;
