import assert from "node:assert/strict";
import { EventEmitter, once } from "node:events";
import { cron, currentJob, defineJob, remoteJob } from "ts-sidekiq";
import { startServer } from "ts-sidekiq/server";

const Reindex = defineJob("Reindex", async (scope: string) => console.log(`reindexing ${scope}`));
const Invoice = remoteJob<(plan: string) => void>("Billing::InvoiceJob", { queue: "billing" });

export const Nightly = cron("0 3 * * * Europe/Paris", Reindex, "all");
export const Monthly = cron({ expression: "0 9 L * *", name: "invoices", catchUp: "2d" }, Invoice, "gold");

assert.deepEqual(Nightly.next(new Date("2030-07-01")), new Date("2030-07-01T01:00Z"));

const events = new EventEmitter();
const Probe = defineJob("Probe", () => void events.emit("tick", currentJob()!.payload.cron_tick));
const ticked = once(events, "tick");

const server = await startServer({ jobs: [Nightly, Monthly, cron("* * * * * *", Probe)] });
assert.ok(Number.isInteger((await ticked)[0]));
await server.stop();
