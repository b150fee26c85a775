import type { Client } from "../client/client.js";
import type { Connection } from "../redis/connection.js";
import { readRows } from "../redis/interactions/read-records.js";
import { readTaskRows } from "../redis/interactions/read-tasks.js";
import { saveRow } from "../redis/interactions/save.js";
import { updateTasks, writeNow } from "../redis/interactions/tasks.js";
import { decodeRecord, decodeTask, encodeProgress, encodeRecord } from "./encoding.js";
import { keyAt } from "./mark.js";
import { retention, settings } from "./settings.js";
import type { InteractionStore } from "./types.js";

/** The user's own store, or else the one in this client's Redis. */
export function storeFor(client: Client): InteractionStore {
  return settings.store ?? redisStore(client.connection);
}

/** A task's push and its outcomes bypass `saveTasks`: those writes commit with the job's own. See tracking.ts. */
function redisStore(connection: Connection): InteractionStore {
  return {
    save: (record) => saveRow(connection, encodeRecord(record), retention()),

    saveTasks: (reports) =>
      writeNow(
        connection,
        reports.map((report) => updateTasks(report.interaction, report.state, encodeProgress(report), report.jid)),
      ),

    async list({ key, jid, taskState, since, id, name, user, state, cursor, limit }) {
      const filter = { key, jid, taskState, from: since && keyAt(since), fields: { id, name, user, state } };
      const page = await readRows(connection, filter, { cursor, limit });
      return { ...page, items: page.items.map(decodeRecord) };
    },

    async tasks(key, { state, under, cursor, limit }) {
      const page = await readTaskRows(connection, key, { state, under }, { cursor, limit });
      return { ...page, items: page.items.map(decodeTask) };
    },
  };
}
