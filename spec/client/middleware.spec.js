import assert from "node:assert/strict";
import { setImmediate as nextTurn } from "node:timers/promises";
import { configure, remoteJob } from "ts-sidekiq";
import { runMiddleware } from "#lib/client/middleware.js";
import { queued, scheduled } from "../support/queues.js";
import { useRedis } from "../support/redis.js";

const Plain = remoteJob("Plain");
const use = (...clientMiddleware) => configure({ clientMiddleware });
const changing = (change) => (job, next) => {
  change(job);
  return next();
};

describe("client middleware", () => {
  const redis = useRedis();
  afterEach(() => configure({ clientMiddleware: undefined }));

  it("runs outermost first, and what it changes is sent", async () => {
    const steps = [];
    const step = (name) => async (job, next) => {
      steps.push(`>${name}`);
      Object.assign(job, { queue: name, locale: "fr" });
      await next();
      steps.push(`<${name}`);
    };
    use(step("outer"), step("inner"));
    await Plain.performAsync();
    assert.deepEqual(steps, [">outer", ">inner", "<inner", "<outer"]);
    assert.equal((await queued(redis, "inner"))[0].locale, "fr");
  });

  it("stops a push by not calling next, and fails it by throwing", async () => {
    use(() => {});
    assert.equal(await Plain.performAsync(), null);
    use(async (_, next) => {
      await next();
      throw new Error("no tenant");
    });
    await assert.rejects(Plain.performAsync(), /no tenant/);
    assert.equal(await redis.client.dbSize(), 0);
  });

  it("sees when a job is due, and may change that", async () => {
    const due = Date.now() + 60_000;
    use(changing((job) => (job.at = { later: job.at + 1, now: undefined, hold: due / 1000 + 2 }[job.args[0]])));
    await Promise.all([
      Plain.performAt(new Date(due), "later"),
      Plain.performIn("1h", "now"),
      Plain.performAsync("hold"),
    ]);
    const entries = (await scheduled(redis)).map(({ job, at }) => [job.args[0], at - due, job.at]);
    assert.deepEqual(entries, [
      ["later", 1_000, undefined],
      ["hold", 2_000, undefined],
    ]);
    assert.deepEqual((await queued(redis))[0].args, ["now"]);
  });

  it("leaves alone a time that it does not touch, however far off", async () => {
    use((_, next) => next());
    await Promise.all([Plain.performAt(new Date("1900-01-01")), Plain.performAt(new Date("9999-01-01"))]);
    assert.equal((await queued(redis)).length, 1);
    assert.equal((await scheduled(redis))[0].at, Date.parse("9999-01-01"));
  });

  it("cannot leave a job that Ruby would lose", async () => {
    use(changing((job) => (job.queue = null)));
    await assert.rejects(Plain.performAsync(), /Plain as middleware left it: "queue" must be a name/);
    use(changing((job) => (job.when = new Date())));
    await assert.rejects(Plain.performAsync(), /Plain: when is a Date/);
  });

  it("sends the arguments as they were at the call", async () => {
    use((_, next) => nextTurn().then(next));
    const reused = { ids: [] };
    const first = Plain.performAsync(reused);
    reused.ids.push(1);
    await Promise.all([first, Plain.performAsync(reused)]);
    assert.deepEqual(
      (await queued(redis)).map(({ args }) => args[0].ids),
      [[], [1]],
    );
  });

  it("changes neither the caller's objects nor the next job", async () => {
    use(changing((job) => job.tags.push("seen") && delete job.args[0].secret));
    const Tagged = Plain.set({ tags: ["money"] });
    const mine = { secret: 1 };
    await Tagged.performBulk([[mine], [mine]]);
    assert.deepEqual(mine, { secret: 1 });
    assert.deepEqual(
      (await queued(redis)).map(({ tags, args }) => [tags, args]),
      Array(2).fill([["money", "seen"], [{}]]),
    );
  });
});

describe("a chain of middleware", () => {
  const failAtOnce = () => assert.fail("the job failed");
  const failLater = () => nextTurn().then(failAtOnce);
  const careless = {
    "returns nothing": (_, next) => void next(),
    "is async, and awaits nothing": async (_, next) => void next(),
    "awaits something else": async (_, next) => {
      void next();
      await nextTurn().then(nextTurn);
    },
    "awaits next in a try with a finally": (_, next) => next().finally(() => {}),
  };

  for (const [how, middleware] of Object.entries(careless)) {
    it(`keeps the job's value and its error when one ${how}`, async () => {
      assert.equal(await runMiddleware([middleware], {}, () => nextTurn(7)), 7);
      for (const fail of [failAtOnce, failLater])
        await assert.rejects(runMiddleware([middleware], {}, fail), /the job failed/);
    });
  }

  it("lets one that catches an error swallow it", async () => {
    const awaiting = async (_, next) => {
      try {
        await next();
      } catch {}
    };
    for (const middleware of [awaiting, (_, next) => next().catch(() => {})]) {
      for (const fail of [failAtOnce, failLater]) assert.equal(await runMiddleware([middleware], {}, fail), undefined);
    }
  });
});
