import assert from "node:assert/strict";
import { configure } from "ts-sidekiq";
import { DeadSet, groupFailures, RetrySet, ScheduledSet } from "ts-sidekiq/api";
import { onCleanup } from "../support/cleanup.js";
import { range } from "../support/range.js";
import { useRedis } from "../support/redis.js";
import { renderPages } from "../support/ruby.js";
import { addTo, collect, EXACT, failedJob, jidOf, job, MALFORMED } from "./fixtures.js";

const numbers = (entries) => entries.map(({ args }) => args[0]);
const exact = (count) =>
  `{"class":"A",${EXACT},"queue":"low","jid":"j","created_at":1760000000123,"retry_count":${count}}`;

describe("the scheduled, retry and dead sets", () => {
  const redis = useRedis();
  const only = async (set) => (await collect(set))[0];

  it("lists what is due soonest first, and the dead latest first", async () => {
    for (const set of ["schedule", "dead"])
      await addTo(
        redis,
        set,
        range(2_100).map((number) => job(number)),
      );
    assert.deepEqual(numbers(await collect(new ScheduledSet())), range(2_100));
    assert.deepEqual(numbers(await collect(new DeadSet())), range(2_100).toReversed());
  });

  it("fetches by time", async () => {
    for (const set of [new ScheduledSet(), new DeadSet()]) {
      for (const number of range(5)) await addTo(redis, set.name, [job(number)], 100.123 + number);
      assert.deepEqual(
        numbers(await collect(set.fetch(new Date(101_123), new Date(103_123)))).toSorted((a, b) => a - b),
        [1, 2, 3],
      );
      assert.deepEqual(numbers(await collect(set.fetch(new Date(104_123)))), [4]);
    }
  });

  it("retries by hand, changing only retry_count and enqueued_at", async () => {
    await addTo(redis, "retry", [exact(3)]);
    const entry = await only(new RetrySet());
    assert.deepEqual([await entry.retry(), await entry.retry()], [true, false]);
    const queued = await redis.client.lRange("queue:low", 0, -1);
    assert.deepEqual(
      queued.map((text) => text.replace(/,"enqueued_at":\d{13}}$/, "}")),
      [exact(2)],
    );
    assert.deepEqual(await redis.client.sMembers("queues"), ["low"]);
  });

  it("queues a scheduled job now", async () => {
    await addTo(redis, "schedule", [exact(3)]);
    await (await only(new ScheduledSet())).addToQueue();
    assert.ok((await redis.client.lIndex("queue:low", 0)).startsWith(exact(3).slice(0, -1)));
  });

  it("reschedules an entry only while it is in the set", async () => {
    await addTo(redis, "schedule", [exact(0)]);
    const entry = await only(new ScheduledSet());
    const at = new Date("2040-01-01T00:00:00.250Z");
    assert.equal(await entry.reschedule(at), true);
    assert.deepEqual([entry.at, (await only(new ScheduledSet())).at], [at, at]);
    await assert.rejects(entry.reschedule(new Date("x")), /valid Date/);
    await entry.delete();
    assert.deepEqual([await entry.reschedule(at), await new ScheduledSet().size()], [false, 0]);
  });

  it("kills a job byte for byte, and tells onDeath", async () => {
    const deaths = [];
    configure({ onDeath: ({ jid }, { name }) => deaths.push([jid, name]) });
    onCleanup(() => configure({ onDeath: undefined }));
    await addTo(redis, "retry", [exact(1)]);
    await (await only(new RetrySet())).kill();
    assert.deepEqual(await redis.client.zRange("dead", 0, -1), [exact(1)]);
    assert.deepEqual(deaths, [["j", "JobKilledError"]]);
  });

  it("deletes no dead job by killing another, whatever limit the workers have", async () => {
    await addTo(
      redis,
      "dead",
      range(10_050).map((number) => job(number)),
      1,
    );
    await addTo(redis, "retry", [exact(1)]);
    await new RetrySet().killAll();
    assert.equal(await new DeadSet().size(), 10_051);
  });

  it("keeps what is not a job out of the queues, and kills it in a form that Ruby's pages render", async () => {
    await addTo(redis, "retry", ["null", "[]", Buffer.from([0xff])]);
    await addTo(redis, "schedule", [job(1)]);
    assert.equal(await new RetrySet().retryAll(), 0);
    assert.deepEqual([await new RetrySet().killAll(), await new ScheduledSet().killAll()], [3, 1]);
    assert.equal((await renderPages(redis, ["/morgue"]))["/morgue"].status, 200);
  });

  it("gets and deletes any entry by its id, among many with the same score", async () => {
    await addTo(redis, "retry", MALFORMED, 5);
    const ids = (await collect(new RetrySet())).map(({ id }) => id);
    await addTo(
      redis,
      "retry",
      range(2_000).map((number) => `!${number}`),
      5,
    );
    for (const id of ids) assert.equal(await (await new RetrySet().get(id)).delete(), true);
    assert.equal(await new RetrySet().size(), 2_000);
  });

  it("moves all matches and no others", async () => {
    const error = (number) => (number % 2 ? "IOError" : "Net::IOError");
    await addTo(
      redis,
      "retry",
      range(3_000).map((number) => failedJob(number, { error_class: error(number) })),
      9e9,
    );
    assert.equal(await new RetrySet().retryAll({ class: "HardJob", error: "IOError" }), 1_500);
    assert.equal(await new RetrySet().rescheduleAll(new Date(9.5e12)), 1_500);
    assert.equal(await new RetrySet().deleteAll("net::io"), 1_500);
    assert.deepEqual([await redis.client.lLen("queue:default"), await new RetrySet().size()], [1_500, 0]);
  });

  it("lets two callers retry everything, and queues each job once", async () => {
    await addTo(
      redis,
      "dead",
      range(2_500).map((number) => failedJob(number)),
    );
    const [one, other] = await Promise.all([new DeadSet().retryAll(), new DeadSet().retryAll()]);
    assert.deepEqual([one + other, await redis.client.lLen("queue:default")], [2_500, 2_500]);
  });

  it("takes no mistaken filter for every job", async () => {
    await addTo(redis, "retry", [failedJob(1)]);
    for (const filter of [undefined, null, "", /x/, [], { klass: "A" }, { class: undefined }, { text: "" }])
      await assert.rejects(new RetrySet().deleteAll(filter), TypeError);
    assert.equal(await new RetrySet().clear(), 1);
    assert.deepEqual(await redis.client.keys("*"), []);
  });

  it("matches text as it was typed, not as a pattern", async () => {
    await addTo(redis, "retry", [failedJob(1, { error_message: 'No "Café" [a*]%' }), failedJob(2)]);
    for (const text of ['no "café"', "[a*]%", `"jid":"${jidOf(1)}"`])
      assert.deepEqual(numbers(await collect(new RetrySet().scan(text))), [1]);
  });

  it("says how far a search looked, and goes on from there", async () => {
    await addTo(
      redis,
      "retry",
      range(2_500).map((number) => failedJob(number, { tags: [number % 100 ? "no" : "yes"] })),
    );
    const first = await new RetrySet().search("yes", { limit: 12, within: "1m" });
    assert.deepEqual([first.entries.length, first.scanned, first.next, first.total], [12, 1_200, 1_200, 2_500]);
    const rest = await new RetrySet().search("yes", { from: first.next, within: "1m" });
    assert.deepEqual([rest.entries.length, rest.scanned, rest.next], [13, 1_300, undefined]);
    const hasty = await new RetrySet().search("yes", { within: "0.001ms" });
    assert.deepEqual([hasty.entries.length, hasty.scanned, hasty.next], [10, 1_000, 1_000]);
  });

  it("groups failures by class and error", async () => {
    await addTo(redis, "retry", [failedJob(1, { class: "Rare" }), failedJob(2, { failed_at: 1 })]);
    await addTo(redis, "dead", [failedJob(3), failedJob(4, { failed_at: 2 })]);
    const { groups, scanned, total } = await groupFailures();
    assert.deepEqual(
      groups.map((group) => [group.class, group.error, group.retrying, group.dead, group.latest.jid]),
      [
        ["HardJob", "IOError", 1, 2, jidOf(3)],
        ["Rare", "IOError", 1, 0, jidOf(1)],
      ],
    );
    assert.deepEqual([scanned, total], [4, 4]);
  });
});
