import { Client, configure, currentJob, defineJob, Job, push, pushBulk, remoteJob, type Jid } from "ts-sidekiq";
import { expectType } from "./expect.js";

class HardJob extends Job("HardJob", { queue: "critical", retry: 5 }) {
  async perform(name: string, count: number, note?: string) {
    expectType(this.jid).toBe<string>();
    expectType(this.signal).toBe<AbortSignal>();
    this.logger.info({ name, count, note }, "working");
    // A job may enqueue itself without its type becoming circular.
    await HardJob.performIn("1h", name, count);
  }
}
const Parse = defineJob("Parse", async (input: { id: number }) => `text ${input.id}`, { queue: "low" });
const Charge = remoteJob<(orderId: number) => void>("Billing::ChargeJob", { queue: "billing", retry: 3 });

expectType(await HardJob.performAsync("bob", 5)).toBe<Jid | null>();
expectType(await Parse.performBulk([[{ id: 1 }]])).toBe<(Jid | null)[]>();
expectType(currentJob()?.attempt).toBe<number | undefined>();
await HardJob.performAsync("bob", 5, undefined);
await HardJob.performAt(new Date(), "bob", 5, "note");
await HardJob.performBulk([["a", 1]] as const, { at: [new Date()] });
await HardJob.set({ queue: "low", client: new Client() }).performIn(30, "bob", 5);
await Charge.set({ tags: ["money"] }).performIn("5m", 7);
await Parse.performBulk([1, 2].map((id) => [{ id }]));

// @ts-expect-error: an argument is missing
await HardJob.performAsync("bob");
// @ts-expect-error: the arguments are swapped
await HardJob.performAsync(5, "bob");
// @ts-expect-error: `set` keeps the arguments' types
await HardJob.set({ queue: "low" }).performAsync("bob", "5");
// @ts-expect-error: the id is a number
await Parse.performAsync({ id: "1" });
// @ts-expect-error: there is no such property
await Parse.performAsync({ id: 1, extra: true });
// @ts-expect-error: a row is a list of arguments
await Charge.performBulk([1, 2]);
// @ts-expect-error: not a duration
await Charge.performIn("5 minutes", 7);
// @ts-expect-error: a Date is for performAt
await Charge.performIn(new Date(), 7);
// @ts-expect-error: a timestamp is not a Date
await Charge.performAt(Date.now(), 7);
// @ts-expect-error: without its signature a remote job takes nothing
await remoteJob("Untyped").performAsync(1);

// @ts-expect-error: a job class needs perform
export class Empty extends Job("Empty") {}

defineJob("A", () => {}, { timeout: "30s", retryIn: (count) => (count > 3 ? "kill" : `${count * 10}s`) });
// @ts-expect-error: no such option
defineJob("A", () => {}, { retries: 3 });
// @ts-expect-error: a duration has a unit
defineJob("A", () => {}, { timeout: 30 });
// @ts-expect-error: a timeout acts in the worker
Parse.set({ timeout: "30s" });
// @ts-expect-error: the same
remoteJob("A", { timeout: "30s" });

await push({ class: "Any", args: [1], at: new Date(), locale: "fr" });
await pushBulk({ class: "Any", args: [[1], [2]], at: [new Date(), new Date()] });
// @ts-expect-error: a bulk's args are rows
await pushBulk({ class: "Any", args: [1, 2] });

configure({
  clientMiddleware: [
    (job, next) => {
      expectType(job.args).toBe<unknown[]>();
      job.locale = "fr";
      return next();
    },
  ],
});
