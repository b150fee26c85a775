// The jobs of the demo's shop. They only take time and sometimes fail, to give the dashboard something to show.
import { setTimeout as sleep } from "node:timers/promises";
import { cron, defineJob, FatalJobError, IterableJob, remoteJob, reportProgress, Workflow } from "ts-sidekiq";

const work = (milliseconds: number) => sleep(milliseconds * (0.4 + Math.random() ** 2 * 2));

class GatewayTimeoutError extends Error {}
class MailboxFullError extends Error {}

const Charge = remoteJob<(orderId: number, cents: number) => void>("Billing::ChargeJob", { queue: "billing" });

export const SendEmail = defineJob(
  "SendEmail",
  async (template: string, to: { email: string }) => {
    await work(150);
    if (Math.random() < 0.04)
      throw new MailboxFullError(`552 The mailbox of ${to.email} is full, so "${template}" bounced`);
  },
  { queue: "mail", retry: 3, backtrace: true, limit: { rate: "6/s" } },
);

export const BookCourier = defineJob(
  "BookCourier",
  async (orderId: number) => {
    await work(700);
    if (orderId % 7 === 0 && Math.random() < 0.8)
      throw new GatewayTimeoutError("The courier did not answer within 5 s");
    await SendEmail.performAsync("shipped", { email: `customer${orderId % 500}@example.com` });
  },
  { retry: 2, backtrace: true, tags: ["shipping"] },
);

export const ReserveStock = defineJob(
  "ReserveStock",
  async (orderId: number, items: { sku: string; quantity: number }[]) => {
    await work(80);
    if (orderId % 41 === 0) throw new FatalJobError(`${items[0]?.sku} is no longer sold`);
    await Promise.all([Charge.performAsync(orderId, items.length * 1250), BookCourier.performAsync(orderId)]);
  },
  { queue: "critical", backtrace: true },
);

export const IndexProduct = defineJob("IndexProduct", (_sku: string) => work(280));

export const RenderInvoice = defineJob(
  "RenderInvoice",
  async (account: number, month: string) => {
    for (let page = 1; page <= 4; page++) {
      await work(900);
      reportProgress({ page, of: 4 });
    }
    if (account % 4 === 0 && Math.random() < 0.4) throw new FatalJobError(`Account ${account} has no tax number`);
    return { file: `${account}-${month}.pdf`, pages: 4 };
  },
  { queue: "reports" },
);

export class CloseAccounts extends Workflow("CloseAccounts", { queue: "reports" }) {
  async perform(region: string, first: number) {
    const accounts = await this.step("find accounts", () => work(600).then(() => [first, first + 1, first + 2]));
    const invoices = await Promise.all(accounts.map((account) => RenderInvoice.dispatch(account, "january").wait()));
    await this.sleep("8s");
    await SendEmail.dispatch("invoices", { email: `${region}@example.com` }).wait();
    return { region, invoices: invoices.map(({ file }) => file) };
  }
}

export class RecountStock extends IterableJob("RecountStock", { queue: "reports" }) {
  override total(shelves: number) {
    return shelves;
  }

  *items([shelves]: [number], cursor = 0) {
    for (let shelf = cursor + 1; shelf <= shelves; shelf++) yield [shelf, shelf] as const;
  }

  eachIteration() {
    return work(60);
  }
}

export const EveryMinute = cron("* * * * *", RecountStock, 900);
export const Nightly = cron("0 3 * * * Europe/Paris", IndexProduct, "all");
