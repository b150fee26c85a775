import assert from "node:assert/strict";
import { mock } from "node:test";
import { setImmediate as nextTurn } from "node:timers/promises";
import { configure, float, logContextMixin, logger, remoteJob, withLogContext } from "ts-sidekiq";
import { disable, fake, jobs } from "ts-sidekiq/testing";
import { ownLogger, useOwnLogger } from "./capture.js";

const tagged = (run) => withLogContext({ request_id: "r-1" }, run);

describe("log tags", () => {
  beforeEach(() => fake());
  afterEach(disable);

  async function carried(tags) {
    await withLogContext(tags, () => remoteJob("Any").performAsync());
    return jobs().at(-1);
  }

  it("follow async calls, nest, and stay apart from their neighbours", async () => {
    const { lines } = useOwnLogger();
    const request = (id) =>
      withLogContext({ request_id: id, user_id: 1 }, async () => {
        await nextTurn();
        withLogContext({ user_id: 2 }, () => logger.info("inner"));
        logger.info("outer");
        return id;
      });
    assert.deepEqual(await Promise.all([request("a"), request("b")]), ["a", "b"]);
    logger.info("none");
    assert.deepEqual(
      lines.map(({ msg, request_id, user_id }) => [msg, request_id, user_id]),
      [
        ["inner", "a", 2],
        ["outer", "a", 1],
        ["inner", "b", 2],
        ["outer", "b", 1],
        ["none", undefined, undefined],
      ],
    );
  });

  it("travel as request_id and log_context, and cost an untagged job nothing", async () => {
    const { request_id, log_context } = await carried({
      request_id: 7,
      user_id: 2n ** 60n,
      roles: ["a"],
      no: undefined,
    });
    assert.deepEqual([request_id, log_context], ["7", { user_id: 2n ** 60n, roles: ["a"] }]);
    assert.deepEqual(
      Object.keys(await carried({})).filter((key) => /request|context|parent/.test(key)),
      [],
    );
  });

  it("never fail a push, whatever they hold", async () => {
    const loop = {};
    loop.self = loop;
    const huge = "x".repeat(20e6);
    const tags = { date: new Date(0), nan: NaN, half: "\uD83D", ratio: float(1), loop, huge, list: [huge], call() {} };
    const { request_id, log_context } = await carried({ ...tags, request_id: "😀".repeat(500) });
    assert.equal(request_id, `${"😀".repeat(127)}\uFFFD`);
    assert.deepEqual(
      [log_context.date, log_context.nan, log_context.half, log_context.ratio, log_context.huge.length],
      ["1970-01-01T00:00:00.000Z", "NaN", "\uFFFD", 1, 4_096],
    );
    assert.deepEqual(Object.keys(log_context), Object.keys(tags));
  });

  it("are copied when they are set", () => {
    const user = { id: 1 };
    withLogContext({ user }, () => {
      user.id = 2;
      assert.deepEqual(logContextMixin(), { user: { id: 1 } });
    });
  });

  it("cannot pass for a part of the line", () => {
    const { texts } = useOwnLogger();
    withLogContext({ level: 60, msg: "forged" }, () => logger.info("real"));
    assert.deepEqual(texts, ['{"level":30,"tag_level":60,"tag_msg":"forged","msg":"real"}\n']);
  });

  it("are asked for in the right order", () => {
    assert.throws(() => withLogContext(() => {}, {}), /takes an object of tags, and then the function/);
  });

  it("reach your own logger through logContextMixin, once, and gain nothing from its lines", () => {
    const { own, texts } = useOwnLogger({ mixin: logContextMixin });
    tagged(() => {
      own.info({ first: 1 }, "a");
      logger.info("b");
    });
    assert.deepEqual(texts, [
      '{"level":30,"request_id":"r-1","first":1,"msg":"a"}\n',
      '{"level":30,"request_id":"r-1","msg":"b"}\n',
    ]);
  });
});

describe("the logger", () => {
  it("takes every form of call that pino takes", () => {
    const request = { method: "GET", url: "/", headers: {}, socket: {} };
    const calls = [
      ["hi %s", "bob"],
      [{ a: 1 }, "hi"],
      [{ a: 1 }],
      [new Error("boom")],
      [null, "hi"],
      [undefined, "hi"],
      [7],
      [request],
    ];
    const plain = ownLogger();
    const { lines } = useOwnLogger();
    for (const call of calls) {
      plain.own.info(...call);
      tagged(() => logger.info(...call));
    }
    assert.deepEqual(
      lines,
      plain.lines.map((line) => ({ ...line, request_id: "r-1" })),
    );
  });

  it("has your logger's level and custom levels", () => {
    const { own, lines } = useOwnLogger({ customLevels: { audit: 45 } });
    logger.level = "warn";
    logger.info("hidden");
    tagged(() => logger.audit("shown"));
    assert.equal(own.level, "warn");
    assert.deepEqual(lines, [{ level: 45, request_id: "r-1", msg: "shown" }]);
  });

  it("has children that carry tags, also one made before configure", () => {
    const child = logger.child({ module: "billing" }).child({ part: 1 });
    const { lines } = useOwnLogger();
    tagged(() => child.info("hi"));
    assert.deepEqual(lines, [{ level: 30, module: "billing", part: 1, request_id: "r-1", msg: "hi" }]);
  });

  it("can be given back to configure, as can a child of it", () => {
    const { lines } = useOwnLogger();
    configure({ logger });
    configure({ logger: logger.child({ app: "shop" }) });
    logger.info("hi");
    assert.deepEqual(lines, [{ level: 30, app: "shop", msg: "hi" }]);
    assert.throws(() => configure({ logger: console }), /"logger" must be a pino logger/);
  });

  it("can be spied on", () => {
    const { lines } = useOwnLogger();
    const spy = mock.method(logger, "warn");
    logger.warn("a");
    spy.mock.restore();
    logger.warn("b");
    assert.deepEqual([spy.mock.callCount(), lines.length], [1, 2]);
  });
});
