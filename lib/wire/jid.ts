import { randomBytes } from "node:crypto";
import type { Jid } from "./values.js";

const JID_BYTES = 12;
let pool = Buffer.alloc(0);
let used = 0;

/** 24 hex digits from a secure source, which is asked for many at once. */
export function newJid(): Jid {
  if (used === pool.length) [pool, used] = [randomBytes(JID_BYTES * 512), 0];
  return pool.toString("hex", used, (used += JID_BYTES));
}
