import assert from "node:assert/strict";
import { PerformLater, push, withLogContext } from "ts-sidekiq";
import { disable, drain, fake, jobs } from "ts-sidekiq/testing";
import { snakeCase } from "#lib/later/method-calls.js";
import { useOwnLogger } from "../logging/capture.js";

describe("PerformLater", () => {
  let calls, lines;
  beforeEach(() => {
    calls = [];
    ({ lines } = useOwnLogger());
    fake();
  });
  afterEach(disable);

  const waitingArgs = () => jobs().map(({ args }) => args);

  function reportClass({ methods = { doWork: true }, codec, Base } = {}) {
    class Report extends PerformLater("Report", methods, Base) {
      constructor(...given) {
        super();
        this.given = given;
      }
      doWork(...args) {
        calls.push({ given: this.given, args });
      }
      saveOrThrow() {
        throw new Error("invalid");
      }
      destroy() {
        calls.push("destroy");
      }
    }
    if (codec) Report.Async = Report.async(codec(Report));
    return Report;
  }

  it("enqueues through Later, Async and the Async module alike", async () => {
    const Report = reportClass();
    const jids = [await Report.doWorkLater(7), await Report.doWorkAsync(7), await Report.Async.doWork(7)];
    assert.deepEqual(
      jobs().map((job) => [job.jid, job.class, job.queue, job.args]),
      jids.map((jid) => [jid, "Report::Async::Proxy", "default", ["do_work", 7]]),
    );
  });

  it("by default passes arguments through, and calls a new instance with none", async () => {
    await reportClass().doWorkLater(1, 2);
    assert.deepEqual(waitingArgs(), [["do_work", 1, 2]]);
    await drain();
    assert.deepEqual(calls, [{ given: [], args: [] }]);
  });

  it("gives the arguments to deserialize, and calls what that gives", async () => {
    await reportClass({ codec: (Report) => ({ deserialize: async (...ids) => new Report(...ids) }) }).doWorkLater(1, 2);
    await drain();
    assert.deepEqual(calls, [{ given: [1, 2], args: [] }]);
  });

  it("spreads a list from serialize, and takes nothing as no arguments", async () => {
    const Report = reportClass({ codec: () => ({ serialize: (resource) => resource.wire }) });
    for (const wire of [7, [1, [2]], { a: 1 }, false, null, undefined]) await Report.doWorkLater({ wire });
    assert.deepEqual(
      waitingArgs().map((args) => args.slice(1)),
      [[7], [1, [2]], [{ a: 1 }], [false], [], []],
    );
  });

  it("rejects when serialize throws or gives what JSON would damage", async () => {
    const Report = reportClass({ codec: () => ({ serialize: (resource) => resource.at }) });
    await assert.rejects(Report.doWorkLater(), TypeError);
    await assert.rejects(Report.doWorkLater({ at: new Date() }), /Report::Async::Proxy: args\[1\] is a Date/);
  });

  it("fails the job when deserialize finds nothing", async () => {
    await reportClass({ codec: () => ({ deserialize: () => null }) }).doWorkLater(1);
    await assert.rejects(drain(), /Report's deserialize gave null, which has no method doWork/);
  });

  it("replaces both names with those in `as`", async () => {
    const Report = reportClass({
      methods: { doWork: { as: ["a", "b"] }, saveOrThrow: { as: "saveLater", wire: "save!" } },
    });
    assert.deepEqual(
      [Report.doWorkLater, Report.doWorkAsync, Report.saveOrThrowLater],
      [undefined, undefined, undefined],
    );
    await Promise.all([Report.a(), Report.b(), Report.saveLater()]);
    assert.deepEqual(waitingArgs(), [["do_work"], ["do_work"], ["save!"]]);
    await assert.rejects(drain(), /invalid/);
    assert.equal(calls.length, 2);
  });

  it("gives each method its own options, and a full handle", async () => {
    const methods = { doWork: { queue: "low", retry: 2 }, destroy: true };
    const { Async } = reportClass({ methods, codec: () => ({ serialize: ({ id }) => id }) });
    await Async.doWork.performIn("1h", { id: 1 });
    await Async.doWork.set({ queue: "high" }).performBulk([[{ id: 2 }]]);
    await Async.destroy.performAsync({ id: 3 });
    assert.deepEqual(
      jobs().map(({ args, queue, retry, at }) => [...args, queue, retry, at !== undefined]),
      [
        ["do_work", 1, "low", 2, true],
        ["do_work", 2, "high", 2, false],
        ["destroy", 3, "default", true, false],
      ],
    );
    assert.equal(jobs(Async.destroy).length, 1);
  });

  it("calls nothing that is not declared", async () => {
    fake({ jobs: [reportClass({ codec: () => ({ deserialize: () => calls.push("deserialize") }) })] });
    const names = ["destroy", "constructor", "__proto__", "toString", "doWork", "", null, 0, ["do_work"]];
    for (const args of [[], ...names.map((name) => [name])]) {
      await push({ class: "Report::Async::Proxy", args });
      await assert.rejects(drain(), { name: "UndeclaredMethodError" });
    }
    assert.deepEqual(calls, []);
  });

  it("logs the enqueue with the class, the method and the tags", async () => {
    const job_id = await withLogContext({ request_id: "r-1" }, () => reportClass().doWorkLater());
    assert.deepEqual(lines, [
      { level: 20, request_id: "r-1", job_id, class: "Report", method: "do_work", msg: "queued for later execution" },
    ]);
  });

  it("has a logger on the class and its instances", async () => {
    class Noisy extends PerformLater("Noisy", { run: true }) {
      run() {
        Noisy.logger.info("class");
        this.logger.info("instance");
      }
    }
    const jid = await Noisy.runLater();
    await drain();
    assert.deepEqual(
      lines.filter((line) => line.jid === jid).map(({ msg }) => msg),
      ["start", "class", "instance", "done"],
    );
  });

  it("extends a base class, which may keep its own logger", () => {
    class Service {
      static kind = "service";
      constructor() {
        this.logger = console;
      }
    }
    const Report = reportClass({ Base: Service });
    assert.ok(new Report() instanceof Service);
    assert.deepEqual([Report.kind, new Report().logger], ["service", console]);
  });

  it("refuses a subclass that would run as its parent", async () => {
    const Report = reportClass();
    class Special extends Report {}
    await assert.rejects(Special.doWorkLater(), /Special inherits the name "Report"/);
    assert.throws(() => fake({ jobs: [Special] }), /Special inherits the name "Report"/);

    class Named extends PerformLater("Named", { destroy: true }, Report) {}
    await Named.destroyLater();
    await assert.rejects(Named.doWorkLater(), /Named does not declare doWork/);
    assert.deepEqual(
      jobs().map((job) => job.class),
      ["Named::Async::Proxy"],
    );
  });

  it("refuses a wrong declaration, and says how to mend it", () => {
    const cases = [
      [undefined, /declares the methods, as in { doWork: true }/],
      [["doWork"], /declares the methods/],
      [{ doWork: { quue: "low" } }, /method doWork: "quue" is not an option. Did you mean "queue"\?/],
      [{ doWork: { as: [] } }, /"as" must/],
      [{ doWork: { as: "async" } }, /the name "async" is taken/],
      [{ a: { as: "x" }, b: { as: "x" } }, /the name "x" is taken/],
      [{ doWork: true, do_work: true }, /two methods have the wire name "do_work"/],
    ];
    for (const [methods, message] of cases) assert.throws(() => PerformLater("Report", methods).Async, message);
    assert.throws(() => reportClass({ codec: () => ({ serialise() {} }) }), /Did you mean "serialize"\?/);
    assert.throws(() => [1].map(reportClass().doWorkLater), /call its methods on the class/);
  });

  it("spells a method as Ruby would", () => {
    assert.deepEqual(["doWork", "parseHTMLPage", "toS3", "sync2FA", "run"].map(snakeCase), [
      "do_work",
      "parse_html_page",
      "to_s3",
      "sync2_fa",
      "run",
    ]);
  });
});
