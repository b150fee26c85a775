import assert from "node:assert/strict";
import { defineJob, enqueueOnSuccess, ReleaseError } from "ts-sidekiq";
import { startServer } from "ts-sidekiq/server";

/** Stands in for a database, whose rows can be seen once their transaction has committed. */
const committed = new Set<number>();
let lastId = 0;
const db = {
  async transaction<T>(work: (tx: { createOrder(): Promise<{ id: number }> }) => Promise<T>): Promise<T> {
    const id = ++lastId;
    const value = await work({ createOrder: async () => ({ id }) });
    committed.add(id);
    return value;
  },
};

const seen: [id: number, isCommitted: boolean][] = [];
const SendReceipt = defineJob("SendReceipt", (id: number) => seen.push([id, committed.has(id)]));
const Price = defineJob("Price", (id: number) => id * 100);
const server = await startServer({ jobs: [SendReceipt, Price], concurrency: 1 });

const order = await enqueueOnSuccess(() =>
  db.transaction(async (tx) => {
    const order = await tx.createOrder();
    await SendReceipt.performAsync(order.id); // gives its jid now, and is pushed after the commit
    return order;
  }),
);

const rolledBack = enqueueOnSuccess(async () => {
  await SendReceipt.performAsync(99);
  throw new Error("rolled back");
});
await assert.rejects(rolledBack, /rolled back/);

const placeOrder = async () => order;

try {
  await enqueueOnSuccess(placeOrder);
} catch (error) {
  if (!(error instanceof ReleaseError)) throw error;
  await error.retry(); // the order is committed, so push its jobs again
}

const run = await enqueueOnSuccess(() => db.transaction(async (tx) => Price.dispatch((await tx.createOrder()).id)));
const price = await run.wait();

assert.deepEqual([seen, price], [[[order.id, true]], 200]);
await server.stop();
