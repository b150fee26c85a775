import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { defineJob, JobExpiredError, remoteJob } from "ts-sidekiq";
import { startServer } from "ts-sidekiq/server";

const Reindex = defineJob("Reindex", async (shopId: number) => `shop ${shopId}`, { unique: { for: "10m" } });

const jid = await Reindex.performAsync(7);
const duplicate = await Reindex.performAsync(7); // null
const run = await Reindex.dispatch(7); // run.jid is jid

assert.deepEqual([duplicate, run.jid], [null, jid]);

const Digest = remoteJob<(userId: number) => void>("DigestJob", {
  queue: "mailers",
  unique: { for: "1h", until: "expired" },
});

assert.deepEqual((await Digest.performBulk([[1], [1]])).map(Boolean), [true, false]);

const Notify = defineJob("Notify", async (userId: number, unread: number) => `${userId} has ${unread} unread`, {
  debounce: { for: "1s", key: (userId) => userId, maxWait: "5m" },
});

await Notify.performAsync(7, 1);
const burst = await Notify.dispatch(7, 2);
await Notify.performAsync(7, 3); // one job runs, with (7, 3)

const SendCode = defineJob("SendCode", async (phone: string) => `sent to ${phone}`, { expiresIn: "5m" });

const late = await SendCode.set({ expiresIn: "10ms" }).dispatch("555-0100");
await sleep(20);

const server = await startServer({ jobs: [Reindex, Notify, SendCode] });
assert.equal(await run.wait(), "shop 7");
assert.equal(await burst.wait(), "7 has 3 unread");
await assert.rejects(late.wait(), JobExpiredError);
await server.stop();
