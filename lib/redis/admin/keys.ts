import { PREFIX } from "../keys.js";

export const admin = {
  /** A queue or a set that has been cleared, until the features have heard of each job in it. It has a TTL. */
  clearing: (id: string) => `${PREFIX}clearing:${id}`,
} as const;

export const CLEARING_SECONDS = 24 * 60 * 60;
