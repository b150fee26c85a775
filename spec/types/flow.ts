import { cron, defineJob, IterableJob, Job, PerformLater, remoteJob, Workflow, type Progress } from "ts-sidekiq";
import { expectType } from "./expect.js";

const Reindex = defineJob("Reindex", (_scope: "all" | "new", _limit?: number) => {}, {
  unique: { for: "10m", until: "start", key: (scope) => scope },
  expiresIn: "1h",
});
const Charge = remoteJob<(orderId: number) => void>("Charge", { debounce: { for: "30s", maxWait: "5m" } });

class Sweep extends Job("Sweep", { debounce: "30s" }) {
  perform(_days: number) {}
}
class Close extends Workflow("Close") {
  async perform(_book: string) {}
}
class Report extends PerformLater("Report", { send: { unique: { for: "1h" } } }) {
  static Async = this.async({ serialize: (id: number) => id, deserialize: () => new Report() });
  send() {}
}

Reindex.set({ unique: false, debounce: false, expiresIn: "5m" });
// @ts-expect-error A lock must lapse.
Reindex.set({ unique: { until: "success" } });
// @ts-expect-error There is no such moment.
Reindex.set({ unique: { for: "1m", until: "done" } });
// @ts-expect-error A key is not awaited.
Reindex.set({ unique: { for: "1m", key: async () => 1 } });
// @ts-expect-error A bare number is not a duration.
Reindex.set({ debounce: 30 });

export class Backfill extends IterableJob("Backfill") {
  async *items([table]: [table: string, size?: number], cursor = 0) {
    yield [{ table, id: cursor + 1 }, cursor + 1];
  }
  async eachIteration(_row: { id: number }, _table: string) {}
  async total(table: string) {
    return table.length;
  }
  async onComplete(table: string) {
    return { table };
  }
}

export class Tidy extends IterableJob("Tidy") {
  *items() {
    yield ["file", 1] as const;
  }
  eachIteration(_name: string) {}
}

export class Resumed extends IterableJob("Resumed") {
  *items(_args: [], cursor: string | undefined) {
    yield [1, `${cursor}`];
  }
  eachIteration() {}
}

// @ts-expect-error It has no eachIteration.
export class Half extends IterableJob("Half") {
  *items() {}
}

expectType(await Backfill.dispatch("users", 10).wait()).toBe<{ table: string }>();
expectType(await Backfill.progress("jid")).toBe<Progress | undefined>();
await Backfill.performBulk([["users"]]);
await Tidy.performAsync();
await Resumed.performAsync();
// @ts-expect-error The arguments are those that `items` declares.
await Backfill.performAsync(7);
// @ts-expect-error It takes none.
await Tidy.performAsync(7);

expectType(cron("0 3 * * * Europe/Paris", Reindex, "all").next()).toBe<Date>();
cron({ expression: "@daily", name: "charge", catchUp: "2h" }, Charge, 7);
cron("@daily", Reindex.set({ queue: "low" }), "new", 100);
cron("@daily", Sweep, 30);
cron("@daily", Close, "main");
cron("@daily", Backfill, "users");
cron("@daily", Report.Async.send, 7);
// @ts-expect-error The arguments are the job's own.
cron("@daily", Reindex, "some");
// @ts-expect-error One is missing.
cron("@daily", Sweep);
// @ts-expect-error A function is not a job.
cron("@daily", () => {});
