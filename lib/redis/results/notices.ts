import type { Connection } from "../connection.js";
import { results } from "./keys.js";

const BLOCK_SECONDS = 5;

export interface Notice {
  readonly topic: string;
  readonly body: Buffer;
}

/** Resolves when the inbox has notices, or with none after a few seconds. If it rejects, some may be lost. */
export async function takeNotices(connection: Connection, inbox: string): Promise<Notice[]> {
  const reply = await connection.call<[key: Buffer, notices: Buffer[]] | null>(
    ["BLMPOP", String(BLOCK_SECONDS), "1", results.inbox(inbox), "LEFT", "COUNT", "1000"],
    { bytes: true, blocksFor: BLOCK_SECONDS * 1000 },
  );
  return (reply?.[1] ?? []).map((notice) => {
    const space = notice.indexOf(0x20);
    return { topic: notice.toString("utf8", 0, space), body: notice.subarray(space + 1) };
  });
}
