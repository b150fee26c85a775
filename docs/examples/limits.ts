import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { defineJob } from "ts-sidekiq";
import { startServer } from "ts-sidekiq/server";

const synced: string[] = [];

async function sync(accountId: number, page: number) {
  await sleep(5);
  synced.push(`${accountId}/${page}`);
}

export const Sync = defineJob("Sync", sync, {
  limit: { rate: "100/s", concurrency: 1, key: (accountId) => accountId },
});

const crm = { name: "crm", rate: "300/15m" } as const;
export const ReadContact = defineJob("ReadContact", (id: number) => `read ${id}`, { limit: crm });
export const WriteContact = defineJob("WriteContact", (id: number) => `wrote ${id}`, { limit: crm });

const server = await startServer({ jobs: [Sync, ReadContact, WriteContact] });

const pages = [1, 2, 3, 4, 5];
await Sync.dispatchBulk([7, 8].flatMap((account) => pages.map((page): [number, number] => [account, page]))).wait();
assert.deepEqual(
  synced.filter((entry) => entry.startsWith("7/")),
  pages.map((page) => `7/${page}`),
);

// The first start uses the shared rate, and the next is due three seconds later.
assert.equal(await ReadContact.dispatch(1).wait(), "read 1");
assert.equal(await WriteContact.dispatch(1).wait(), "wrote 1");

await server.stop();
