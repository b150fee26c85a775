import { PREFIX } from "../keys.js";

/**
 * String, with a TTL: how many milliseconds past its deadline a job may start. It is empty, for no limit, once the job
 * has started. Removed when the job ends or fails.
 */
export const graceKey = (jid: string): string => `${PREFIX}grace:${jid}`;
