import assert from "node:assert/strict";
import { backgroundService, entity } from "ts-sidekiq";
import { startServer } from "ts-sidekiq/server";

const submitted: string[] = [];

class Invoice {
  constructor(readonly id: string) {}
  static find = async (id: string) => new Invoice(id);
}

class Customer {
  constructor(readonly id: number) {}
  static find = async (id: number) => (id === 404 ? null : new Customer(id));

  async submitInvoice(invoice: Invoice, terms: "net30" | "net60") {
    submitted.push(`${this.id} ${invoice.id} ${terms}`);
  }

  async total() {
    return 120;
  }
}

class Report {
  constructor(readonly id: number) {}
  static find = async (id: number) => new Report(id);
  render() {}
  archive() {}
}

export const background = backgroundService(() => ({
  Customer: entity(Customer, { methods: ["submitInvoice", "total"], id: (c) => c.id, find: (id) => Customer.find(id) }),
  Invoice: entity(Invoice, { id: (i) => i.id, find: (id) => Invoice.find(id) }),
}));

export const reports = backgroundService(
  () => ({
    Report: entity(Report, {
      methods: { render: { timeout: "5m" }, archive: true },
      id: (report) => report.id,
      find: (id) => Report.find(id),
    }),
  }),
  { name: "Reports", queue: "reports", retry: 3 },
);

const server = await startServer({ jobs: [background, reports], concurrency: 1 });
const customer = new Customer(7);
const invoice = new Invoice("a-1");
const report = new Report(1);

await background(customer).submitInvoice(invoice, "net30");

const total = await background.dispatch(customer).total().wait();

await reports(report, { queue: "low", in: "1h" }).archive();

assert.deepEqual([submitted, total], [["7 a-1 net30"], 120]);
await assert.rejects(background.dispatch(new Customer(404)).total().wait(), { name: "EntityNotFoundError" });
await server.stop();
