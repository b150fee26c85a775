import type { Logger } from "pino";
import { PerformLater, type Jid } from "ts-sidekiq";
import { expectType } from "./expect.js";

class Resource {
  constructor(readonly id: number) {}
  static async find(id: number) {
    return new Resource(id);
  }
}
const resource = new Resource(7);

class Report extends PerformLater("Report", {
  doWork: true,
  saveOrThrow: { as: "saveLater", wire: "save!", queue: "low" },
  mail: { as: ["sendLater", "postLater"] },
}) {
  static Async = this.async({
    serialize: (resource: Resource) => resource.id,
    deserialize: async (id) => new Report(await Resource.find(id)),
  });
  constructor(readonly resource: Resource) {
    super();
  }
  async doWork() {
    expectType(this.logger).toBe<Logger>();
    await Report.saveLater(this.resource);
    return "done";
  }
  saveOrThrow() {}
  mail() {}
  destroy() {}
}

expectType(await Report.doWorkLater(resource)).toBe<Jid | null>();
expectType(await Report.Async.doWork.dispatch(resource).wait()).toBe<string>();
expectType(Report.logger).toBe<Logger>();
await Report.doWorkAsync(resource);
await Report.postLater(resource);
await Report.Async.saveOrThrow.set({ queue: "high" }).performIn("5m", resource);
// @ts-expect-error: serialize takes the resource
await Report.doWorkLater(7);
// @ts-expect-error: `as` replaces the generated names
await Report.saveOrThrowLater(resource);
// @ts-expect-error: it is not declared
await Report.Async.destroy(resource);

class Plain extends PerformLater("Plain", { run: true }) {
  async run() {
    return Plain.runLater();
  }
}
class Handled extends PerformLater("Handled", { run: true }) {
  static Async = this.async();
  run() {}
}
await Plain.runLater();
await Handled.Async.run.performIn("5m");
// @ts-expect-error: nothing would receive the argument
await Plain.runLater(1);
// @ts-expect-error: the same
await Handled.Async.run(1);

class ByIds extends PerformLater("ByIds", { run: true }) {
  static Async = this.async({ deserialize: (_id: number, _format: string) => new ByIds() });
  run() {}
}
await ByIds.runLater(1, "csv");
// @ts-expect-error: the arguments are deserialize's
await ByIds.runLater("csv", 1);

export class Pair extends PerformLater("Pair", { run: true }, Resource) {
  static Async = this.async({
    serialize: (resource: Resource, format: string) => [resource.id, format],
    deserialize(id, format) {
      expectType(id).toBe<number>();
      expectType(format).toBe<string>();
      return new Pair(id);
    },
  });
  run() {
    expectType(this.id).toBe<number>();
  }
}

export class Wrong extends PerformLater("Wrong", { run: true }) {
  // @ts-expect-error: a Date would arrive as a string
  static A = this.async({ serialize: (when: Date) => when, deserialize: (_when: Date) => new Wrong() });
  // @ts-expect-error: deserialize is given a number
  static B = this.async({ serialize: (id: number) => id, deserialize: (_id: string) => new Wrong() });
  // @ts-expect-error: deserialize must give something with the method
  static C = this.async({ deserialize: (id: number) => id });
  run() {}
}

class Misspelled extends PerformLater("Misspelled", { run: true }) {
  ran() {}
}
// @ts-expect-error: the declared method does not exist
await Misspelled.runLater();

class Needy extends PerformLater("Needy", { run: true }) {
  constructor(readonly resource: Resource) {
    super();
  }
  run() {}
}
// @ts-expect-error: without deserialize it would be built with no arguments
await Needy.runLater();

// @ts-expect-error: no such option
PerformLater("Typo", { run: { quue: "low" } });
