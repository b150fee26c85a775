import assert from "node:assert/strict";
import { Job, PerformLater, remoteJob } from "ts-sidekiq";
import { startServer } from "ts-sidekiq/server";

const rendered: number[] = [];

class Account {
  constructor(readonly id: number) {}

  static async find(id: number) {
    return new Account(id);
  }
}

async function renderReport(account: Account) {
  rendered.push(account.id);
}

const account = new Account(7);

class ReportJob extends Job("ReportJob") {
  async perform(accountId: number) {
    const account = await Account.find(accountId);
    await renderReport(account);
  }
}

await ReportJob.performAsync(account.id);

export class Report extends PerformLater("Report", { render: true }) {
  static Async = this.async({
    serialize: (account: Account) => account.id,
    deserialize: async (id) => new Report(await Account.find(id)),
  });

  constructor(private readonly account: Account) {
    super();
  }

  async render() {
    await renderReport(this.account);
  }
}

await new Report(account).render(); // now
await Report.renderLater(account); // on a worker

await Report.Async.render.set({ queue: "low" }).performIn("1h", account);

export class Cleanup extends PerformLater("Cleanup", {
  sweep: true,
  purgeOrThrow: { as: "purgeLater", wire: "purge!", queue: "low", retry: 3 },
}) {
  sweep() {
    this.logger.info("sweeping");
  }

  purgeOrThrow() {}
}

await Cleanup.sweepLater();
await Cleanup.purgeLater();

const RubyExport = remoteJob<(method: "do_work", id: number) => void>("Export::Async::Proxy", { queue: "ruby" });
await RubyExport.performAsync("do_work", 7);

const server = await startServer({ jobs: [ReportJob, Report, Cleanup], concurrency: 1 });
await Report.Async.render.dispatch(new Account(8)).wait("10s");
await server.stop();
assert.deepEqual(rendered, [7, 7, 7, 8]);
