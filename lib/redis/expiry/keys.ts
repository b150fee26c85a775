import { PREFIX } from "../keys.js";

/** String, with a TTL: a job that can expire has started, and so no longer will. Removed when it ends or fails. */
export const startedKey = (jid: string): string => `${PREFIX}started:${jid}`;
