import assert from "node:assert/strict";
import {
  actionMailer,
  activeJob,
  defineJob,
  globalId,
  keywords,
  remoteJob,
  type GlobalId,
  type Keywords,
} from "ts-sidekiq";
import { Queue } from "ts-sidekiq/api";
import { startServer } from "ts-sidekiq/server";

export const RenderPdf = defineJob("RenderPdf", async (id: number) => `/pdfs/${id}.pdf`, { queue: "node" });

const Charge = remoteJob<(orderId: number) => string>("Billing::ChargeJob", { queue: "billing", retry: 3 });
await Charge.performAsync(7);

const Welcome = activeJob<(user: GlobalId, options: Keywords<{ plan: symbol; until: Date }>) => void>("WelcomeJob");
const user = globalId("gid://shop/User/7");
await Welcome.performAsync(user, keywords({ plan: Symbol.for("gold"), until: new Date("2030-01-01") }));

const Invite = actionMailer<(user: GlobalId) => void>("UserMailer", "invite", { queue: "mailers" });
await Invite.with({ inviter: globalId("shop", "User", 1) }).deliverLater(user);

assert.deepEqual([await new Queue("billing").size(), await new Queue("mailers").size()], [1, 1]);

// Node stands in for the Rails worker from here on.
const ThumbnailJob = defineJob("ThumbnailJob", async (photo: string, options: { width: number }) => {
  return `${globalId(photo).id}@${options.width}`;
});

const jobs = [RenderPdf, ThumbnailJob, defineJob("Billing::ChargeJob", (id: number) => `receipt ${id}`)];
const server = await startServer({ jobs, queues: ["node", "billing"] });

const receipt = await Charge.dispatch(8).wait("30s");
assert.equal(receipt, "receipt 8");

const Thumbnail = activeJob<(photo: GlobalId, options: Keywords<{ width: number }>) => string>("ThumbnailJob", {
  queue: "node",
});
assert.equal(await Thumbnail.dispatch(globalId("shop", "Photo", 3), keywords({ width: 64 })).wait("30s"), "3@64");

await server.stop();
