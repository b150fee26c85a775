import { chain, defineJob, Job, remoteJob, reportProgress, Workflow, type JobRun } from "ts-sidekiq";
import { expectType } from "./expect.js";

const Parse = defineJob("Parse", async (input: { id: number }) => `text ${input.id}`);
const Count = defineJob("Count", (text: string) => text.length);
const Stamp = defineJob("Stamp", () => new Date());
const Publish = defineJob("Publish", (_count: number, _channel?: string) => {});
const RubyShout = remoteJob<(text: string) => string>("Shout");

class Render extends Job("Render") {
  async perform(pages: number) {
    return new Map([[pages, Buffer.alloc(1)]]);
  }
}

class Ingest extends Workflow("Ingest") {
  async perform(id: number) {
    const text = await Parse.dispatch({ id }).wait();
    expectType(await this.step("stamp", async () => new Date())).toBe<Date>();
    await this.sleep("1h");
    // @ts-expect-error A bare number is not a duration.
    await this.sleep(5);
    return Promise.all([Count.dispatch(text).wait(), RubyShout.dispatch(text).wait()]);
  }
}

expectType(await Parse.dispatch({ id: 1 }).wait(5_000)).toBe<string>();
expectType(await Parse.dispatch({ id: 1 })).toBe<JobRun<string>>();
expectType(await Parse.dispatchBulk([[{ id: 1 }]]).wait("30s")).toBe<string[]>();
expectType(await Render.attach("jid").wait()).toBe<Map<number, Buffer<ArrayBuffer>>>();
expectType(await Ingest.set({ queue: "low" }).dispatchIn("5m", 1).wait()).toBe<[number, string]>();
// @ts-expect-error The argument is an object.
void Parse.dispatch(1);
// @ts-expect-error A job that returns nothing to Node has no result to wait for.
void remoteJob<(id: number) => void>("Plain").dispatch(1);

reportProgress({ done: 1 });
// @ts-expect-error Progress is JSON.
reportProgress(new Date());

expectType(await chain("Fits", [Parse, RubyShout, Count, Render]).dispatch({ id: 1 }).wait()).toBe<
  Map<number, Buffer<ArrayBuffer>>
>();
expectType(
  await chain("Nested", [chain("Inner", [Parse, Count]), Ingest])
    .dispatch({ id: 1 })
    .wait(),
).toBe<[number, string]>();
chain("IgnoresAResult", [Count, Publish, Stamp]);
// @ts-expect-error The chain takes its first step's arguments.
void chain("Wrong", [Render, Stamp]).performAsync("one");
// @ts-expect-error Publish takes a number, and Parse gives text.
chain("Misfit", [Parse, Publish]);
// @ts-expect-error Count needs an argument, and Publish gives none.
chain("Nothing", [Publish, Count]);
// @ts-expect-error A Date cannot be an argument.
chain("NotJson", [Stamp, defineJob("TakesDate", (_at: Date) => {})]);
// @ts-expect-error A step is a job.
chain("NotAJob", [Parse, (text: string) => text]);
