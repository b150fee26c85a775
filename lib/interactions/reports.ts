import type { Client } from "../client/client.js";
import { withoutScope } from "../logging/scope.js";
import { keysOf, type Mark } from "./mark.js";
import { storeFor } from "./redis-store.js";
import { tolerate } from "./tolerate.js";
import type { Task, TaskReport } from "./types.js";

const LARGEST_BATCH = 1_000;
const batches = new WeakMap<Client, TaskReport[]>();

/** Tells the store of a task, together with the others of this tick. */
export function report(client: Client, mark: Mark, task: Omit<Task, "depth">, at: number = Date.now()): void {
  for (const interaction of keysOf(mark)) batchFor(client).push({ ...task, interaction, reportedAt: new Date(at) });
}

function batchFor(client: Client): TaskReport[] {
  const open = batches.get(client);
  if (open && open.length < LARGEST_BATCH) return open;
  const batch: TaskReport[] = [];
  batches.set(client, batch);
  const send = async (): Promise<void> => {
    await new Promise((resolve) => process.nextTick(resolve));
    if (batches.get(client) === batch) batches.delete(client);
    await storeFor(client).saveTasks(batch);
  };
  void withoutScope(() => tolerate(send));
  return batch;
}
