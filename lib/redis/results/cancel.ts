import type { Jid } from "../../wire/values.js";
import type { Connection } from "../connection.js";
import { NOW_MS, script } from "../script.js";
import { results, workflows } from "./keys.js";
import { FINISH } from "./lua.js";

/** The record keeps its long TTL: it must still say "cancelled" when the job comes up. */
const CANCEL = script(
  "moves",
  `${NOW_MS} ${FINISH}
  local ending, cancelled, parents = ARGV[1], 0, {}
  for index = 2, #ARGV do
    local jid = ARGV[index]
    local state = redis.call('HGET', '${results.run("")}' .. jid, 'state')
    if state and finish(jid, 'cancelled', ending) then
      state, cancelled = 'cancelled', cancelled + 1
      if redis.call('EXISTS', '${workflows.journal("")}' .. jid) == 1 then redis.call('HDEL', stir(jid), '.open') end
      redis.call('SET', '${results.cancelled}', jid, 'EX', 86400)
    end
    if state == 'cancelled' and redis.call('EXISTS', '${workflows.journal("")}' .. jid) == 1 then parents[#parents + 1] = jid end
  end
  return { cancelled, parents }`,
);

/** Cancels those of the jobs that have not ended, and all that a workflow among them dispatched. Says how many of `jids`. */
export async function cancelRuns(connection: Connection, jids: readonly Jid[], ending: Buffer): Promise<number> {
  const [cancelled, parents] = await connection.run<[number, Jid[]]>(CANCEL, [ending, ...jids]);
  for (const parent of parents) {
    for await (const fields of scanJournal(connection, parent)) {
      const children = fields.flatMap(([name, value]) => {
        const call = name.startsWith(".") ? undefined : (JSON.parse(value) as { jid?: Jid; isShared?: boolean });
        return call?.jid && !call.isShared ? [call.jid] : [];
      });
      if (children.length > 0) await cancelRuns(connection, children, ending);
    }
  }
  return cancelled;
}

/** Changes whenever a job is cancelled. */
export function readLastCancelled(connection: Connection): Promise<string | null> {
  return connection.call(["GET", results.cancelled]);
}

/** A journal's fields, a page at a time. */
export async function* scanJournal(connection: Connection, jid: Jid): AsyncGenerator<[name: string, value: string][]> {
  let cursor = "0";
  do {
    const [next, flat] = await connection.call<[string, string[]]>([
      "HSCAN",
      workflows.journal(jid),
      cursor,
      "COUNT",
      "1000",
    ]);
    cursor = next;
    yield Array.from({ length: flat.length / 2 }, (_, index) => [flat[2 * index]!, flat[2 * index + 1]!]);
  } while (cursor !== "0");
}
