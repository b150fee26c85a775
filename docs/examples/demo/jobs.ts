// The Node jobs. The demo runs them with: ts-sidekiq -r jobs.ts -q node
import { defineJob, Job, logger, remoteJob, type Int64 } from "ts-sidekiq";

const Charge = remoteJob<(orderId: Int64, cents: number) => void>("Billing::ChargeJob", { queue: "billing" });

export class PriceOrder extends Job("PriceOrder", { queue: "node" }) {
  async perform(orderId: Int64, quantity: number) {
    const cents = quantity * 1250;
    this.logger.info(`priced order ${orderId} at ${cents} cents`);
    await Charge.performAsync(orderId, cents);
  }
}

export const SendReceipt = defineJob(
  "SendReceipt",
  (orderId: Int64, receipt: string) => logger.info(`sent receipt ${receipt} for order ${orderId}`),
  { queue: "node" },
);
