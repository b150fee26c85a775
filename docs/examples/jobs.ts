import assert from "node:assert/strict";
import { EventEmitter, once } from "node:events";
import { currentJob, defineJob, float, Job, push, pushBulk, remoteJob, type Int64 } from "ts-sidekiq";
import { startServer } from "ts-sidekiq/server";

export class HardJob extends Job("HardJob", { queue: "critical", retry: 5 }) {
  async perform(name: string, count: number) {
    this.logger.info({ name, count }, "working");
  }
}

export const Parse = defineJob("Parse", async (input: { id: number }) => {
  currentJob()?.logger.info("parsing");
  return `text ${input.id}`;
});

export const Charge = remoteJob<(orderId: number) => void>("Billing::ChargeJob", { queue: "billing", retry: 3 });

const tomorrow = new Date(Date.now() + 86_400_000);

const jid = await HardJob.performAsync("bob", 5);
await HardJob.performIn("5m", "bob", 5);
await HardJob.performAt(tomorrow, "bob", 5);
await HardJob.set({ queue: "low" }).performAsync("bob", 5);

const orderIds = [1, 2, 3];
const jids = await Charge.performBulk(orderIds.map((id) => [id]));
await Charge.performBulk([[4], [5]], { at: tomorrow });

await push({ class: "AnyJob", args: [1], queue: "low", retry_queue: "slow", locale: "fr" });
await pushBulk({ class: "AnyJob", args: [[1], [2]], queue: "low", at: tomorrow });

assert.match(jid!, /^[0-9a-f]{24}$/);
assert.equal(jids.length, 3);

const events = new EventEmitter();
const archive = (id: Int64) => events.emit("archived", id);
const archived = once(events, "archived");

const Archive = defineJob("Archive", (messageId: Int64) => archive(messageId));
await Archive.performAsync(393087288629462191n);

const Resize = remoteJob<(imageId: bigint, scale: number) => void>("ResizeJob", { queue: "images" });
await Resize.performAsync(393087288629462191n, float(2)); // Ruby gets an Integer and the Float 2.0

const server = await startServer({ jobs: [HardJob, Parse, Archive], queues: ["critical", "default"] });
assert.deepEqual(await archived, [393087288629462191n]);
await server.stop();
