import assert from "node:assert/strict";
import { actionMailer, Client, cron, defineJob, Job, remoteJob } from "ts-sidekiq";
import { listSchedules, runScheduleNow } from "#lib/cron/records.js";
import { onCleanup } from "../support/cleanup.js";
import { eventually } from "../support/eventually.js";
import { fixture } from "../support/files.js";
import { startRedis, useRedis } from "../support/redis.js";
import { runRuby } from "../support/ruby.js";
import { configureForTest, gate, serve } from "../support/server.js";
import { runCli, startWorker } from "../support/worker.js";

const EVERY_SECOND = "* * * * * *";
const FILE = ["-r", fixture("cron/schedules.js")];
const Tick = remoteJob("Tick", { queue: "ticks" });

describe("cron", () => {
  const redis = useRedis();
  const connection = () => new Client({ redis: { url: redis.url } }).connection;
  const now = async () => Number((await redis.client.time())[0]);

  async function pushed(arg, from = redis) {
    const jobs = (await from.client.lRange("queue:ticks", 0, -1)).map((text) => JSON.parse(text)).reverse();
    return jobs.filter(({ args }) => arg === undefined || args[0] === arg);
  }
  const ticks = async (arg) => (await pushed(arg)).map((job) => job.cron_tick);

  /** Waits until a schedule has fired for `seconds` from now on, and gives all its ticks. */
  async function ticksUntil(seconds, arg) {
    const last = (await now()) + seconds;
    await eventually(async () => (await ticks(arg)).at(-1) >= last);
    return ticks(arg);
  }

  /** As if no worker had run for this long. */
  async function windBack(seconds) {
    for (const key of await redis.client.keys("ts-sidekiq:cron:schedule:*"))
      await redis.client.hIncrBy(key, "since", -seconds * 1000);
  }

  /** Every day at the time of this epoch second. */
  function dailyAt(second) {
    const at = new Date(second * 1000);
    return `${at.getUTCSeconds()} ${at.getUTCMinutes()} ${at.getUTCHours()} * * *`;
  }

  it("runs a job that comes with its schedule, on time and with its arguments", async () => {
    const ran = gate();
    class Reindex extends Job("Reindex") {
      perform(...args) {
        ran.resolve(args);
      }
    }
    await serve({ jobs: [cron(EVERY_SECOND, Reindex, "all", 2n ** 60n)] });
    assert.deepEqual(await ran, ["all", 2n ** 60n]);
  });

  it("gives one job for each tick while workers with wrong clocks crash and restart", async () => {
    const start = (ahead) => startWorker(redis, FILE, { env: { CLOCK_AHEAD_MS: String(ahead) } });
    const skews = [0, 3_600_000, -90_000];
    const workers = await Promise.all(skews.map(start));
    for (const [index, skew] of skews.entries()) {
      await (index === 0 ? workers[index].stop() : workers[index].kill());
      await start(skew);
    }
    const all = await ticksUntil(2);
    assert.deepEqual(
      all,
      Array.from(all, (_, index) => all[0] + index),
    );
    assert.ok(all.at(-1) <= (await now()));
  });

  it("pushes a job that Ruby reads", async () => {
    await serve({ jobs: [cron(EVERY_SECOND, Tick, "a", { b: 1 })] });
    await ticksUntil(1);
    assert.deepEqual(await runRuby(redis, 'job = Sidekiq::Queue.new("ticks").first; [job.klass, job.args]'), [
      "Tick",
      ["a", { b: 1 }],
    ]);
  });

  describe("after downtime", () => {
    /** Runs a worker until it has looked at its schedules, which a second schedule shows. */
    async function visit(...schedules) {
      const server = await serve({ jobs: [...schedules, cron(EVERY_SECOND, Tick, "probe")] });
      await ticksUntil(1, "probe");
      await server.stop();
    }

    it("makes up the last missed tick, and only that one", async () => {
      const schedule = cron("* * * * *", Tick, "a");
      await (await serve({ jobs: [schedule] })).stop();
      await windBack(600);
      const minute = Math.floor((await now()) / 60) * 60;
      await visit(schedule);
      await visit(schedule);
      const all = await ticks("a");
      assert.ok(all.length > 0 && all.every((tick) => tick >= minute));
      assert.equal(new Set(all).size, all.length);
    });

    it("makes up no tick from before the window, or from before the schedule existed", async () => {
      const start = await now();
      const schedules = [
        cron(dailyAt(start - 3_500), Tick, "within"),
        cron(dailyAt(start - 3_700), Tick, "outside"),
        cron({ expression: dailyAt(start - 3_700), catchUp: "2h" }, Tick, "wider"),
      ];
      await visit(...schedules);
      await windBack(7_200);
      await visit(...schedules, cron(dailyAt(start - 60), Tick, "new"));
      const made = (await pushed()).filter(({ args }) => args[0] !== "probe");
      assert.deepEqual(made.map(({ args }) => args[0]).toSorted(), ["wider", "within"]);
    });

    it("goes on after Redis comes back empty", async () => {
      await serve({ jobs: [cron(EVERY_SECOND, Tick, "a")] });
      const before = await ticksUntil(1);
      await redis.restart({ keepData: false });
      assert.ok((await ticksUntil(1))[0] > before.at(-1));
    });
  });

  describe("in a deploy", () => {
    it("gives one job for a tick that the old and the new expression share, and then drops the old", async () => {
      const old = await serve({ jobs: [cron(EVERY_SECOND, Tick, "a")] });
      await serve({ jobs: [cron("*/2 * * * * *", Tick, "a")] });
      await ticksUntil(2);
      await old.stop();
      const stoppedAt = await now();
      const all = await ticksUntil(2);
      assert.equal(new Set(all).size, all.length);
      assert.ok(all.every((tick) => tick <= stoppedAt || tick % 2 === 0));
      assert.deepEqual(
        (await listSchedules(connection())).map(({ expression }) => expression),
        ["*/2 * * * * *"],
      );
    });

    it("keeps a named schedule one when its arguments change", async () => {
      for (const arg of ["old", "new"])
        await serve({ jobs: [cron({ expression: EVERY_SECOND, name: "n" }, Tick, arg)] });
      const all = await ticksUntil(2);
      assert.equal(new Set(all).size, all.length);
    });

    it("stops a removed schedule, and leaves another service's alone", async () => {
      await serve({ jobs: [cron(EVERY_SECOND, Tick, "theirs")], queues: ["other"] });
      const old = await serve({ jobs: [cron(EVERY_SECOND, Tick, "removed")] });
      await ticksUntil(1, "removed");
      await serve({ jobs: [defineJob("Kept", () => {})] });
      await old.stop();
      const last = await ticks("removed");
      await ticksUntil(2, "theirs");
      assert.deepEqual(await ticks("removed"), last);
      const states = (await listSchedules(connection())).map(({ args, isActive }) => `${args} ${isActive}`);
      assert.deepEqual(states.toSorted(), ['["removed"] false', '["theirs"] true']);
    });
  });

  it("skips a tick while its unique job is still there, and does not owe it later", async () => {
    const Slow = defineJob("Slow", () => {}, { queue: "ticks", unique: { for: "1h" } });
    await serve({ jobs: [cron(EVERY_SECOND, Slow, "slow"), cron(EVERY_SECOND, Tick, "probe")] });
    await ticksUntil(2, "probe");
    assert.equal((await pushed("slow")).length, 1);
  });

  it("fires the other schedules while one push keeps failing", async () => {
    const refuse = (job, next) => (job.args[0] === "bad" ? Promise.reject(new Error("no")) : next());
    configureForTest({ clientMiddleware: [refuse] });
    await serve({ jobs: [cron(EVERY_SECOND, Tick, "bad"), cron(EVERY_SECOND, Tick, "good")] });
    const all = await ticksUntil(3, "good");
    assert.deepEqual(
      all,
      Array.from(all, (_, index) => all[0] + index),
    );
  });

  it("keeps a schedule in the Redis that its job goes to", async () => {
    const other = await startRedis();
    const client = new Client({ redis: { url: other.url } });
    onCleanup(() => client.close());
    await serve({ jobs: [cron(EVERY_SECOND, Tick.set({ client }))] });
    await eventually(async () => (await pushed(undefined, other)).length);
    assert.equal((await listSchedules(client.connection)).length, 1);
    assert.deepEqual(await redis.client.keys("*cron*"), []);
  });

  describe("for a process that has not loaded the jobs", () => {
    it("lists a schedule with its last and next run, and runs it now", async () => {
      await Promise.all([1, 2].map(() => startWorker(redis, FILE, { env: { EXPRESSION: "0 3 29 2 * Asia/Tokyo" } })));
      const [{ id, nextAt, ...rest }] = await listSchedules(connection());
      assert.match(nextAt.toISOString(), /-02-28T18:00:00/);
      assert.deepEqual(rest, {
        name: "Tick",
        expression: "0 3 29 2 * Asia/Tokyo",
        zone: "Asia/Tokyo",
        class: "Tick",
        queue: "ticks",
        args: '["a"]',
        isActive: true,
        lastRun: undefined,
      });

      const jids = [await runScheduleNow(connection(), id), await runScheduleNow(connection(), id)];
      assert.deepEqual(
        (await pushed()).map(({ jid }) => jid),
        jids,
      );
      assert.equal((await listSchedules(connection()))[0].lastRun.jid, jids[1]);
      for (const key of await redis.client.keys("ts-sidekiq:cron*")) assert.ok((await redis.client.ttl(key)) > 0, key);
    });

    it("says when uniqueness stopped it, and when no worker has the schedule", async () => {
      const Once = defineJob("Once", () => {}, { queue: "ticks", unique: { for: "1h" } });
      const server = await serve({ jobs: [cron("0 0 29 2 *", Once)] });
      const [{ id }] = await listSchedules(connection());
      await Once.performAsync();
      assert.equal(await runScheduleNow(connection(), id), null);
      await server.stop();
      await assert.rejects(runScheduleNow(connection(), id), { name: "ScheduleUnavailableError" });
    });
  });

  describe("refuses", () => {
    it("to boot with an expression that never fires", async () => {
      const { code, stderr } = await runCli(redis, FILE, { env: { EXPRESSION: "0 0 31 4 *" } });
      assert.equal(code, 1);
      assert.match(stderr, /cron\("0 0 31 4 \*"\): it never fires/);
    });

    it("what is not a job, arguments that cannot be sent, and unknown options", () => {
      assert.throws(() => cron("@daily", () => {}), /expected a job/);
      assert.throws(() => cron("@daily", Tick, new Date()), /cron\("@daily"\): args\[0\] is a Date/);
      assert.throws(() => cron({ expression: "@daily", catchup: "1h" }, Tick), /Did you mean "catchUp"/);
      assert.throws(() => cron(undefined, Tick), /"expression" must be a cron expression/);
      assert.throws(() => cron(Tick, "@daily"), /the expression comes first/);
    });
  });

  it("names a schedule after the mail or the method that it calls", () => {
    assert.equal(cron("@daily", actionMailer("UserMailer", "digest"), 7).name, "UserMailer#digest");
    assert.equal(cron("@daily", remoteJob("Report::Async::Proxy"), "do_work").name, "Report#do_work");
  });

  it("warns of a schedule that is not exported", async () => {
    const worker = await startWorker(redis, FILE, { env: { FORGET_EXPORT: "1" } });
    await worker.waitForLog({ msg: /not exported/, expression: "@daily" });
  });
});
