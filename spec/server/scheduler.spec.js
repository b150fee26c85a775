import assert from "node:assert/strict";
import { defineJob } from "ts-sidekiq";
import { configuredClient } from "#lib/client/client.js";
import { promoteDue, SCHEDULER_POLL_MS } from "#lib/server/scheduler.js";
import { eventually } from "../support/eventually.js";
import { useRedis } from "../support/redis.js";
import { captureLogs, entries, makeDue, serve } from "../support/server.js";

const ARGS = '[393087288629462191, 1.0,[],{},{"2":1e2,"1":"\\u00e9\\/é"}]';
const head = (fields = "") => `{"class":"Probe","args":${ARGS},"jid":"a","queue":"low",${fields}"x":{"b":1,"a":[]}`;

describe("the scheduler", () => {
  const redis = useRedis();
  const Probe = defineJob("Probe", () => {});
  const promote = () => promoteDue(configuredClient().connection);
  const promoteAll = async () => {
    while ((await promote()) === 0);
  };
  const schedule = (texts, set = "schedule") =>
    redis.client.zAdd(
      set,
      texts.map((value, index) => ({ value, score: index + 1 })),
    );
  const queued = async (queue) => (await redis.client.lRange(`queue:${queue}`, 0, -1)).toReversed();

  const SECONDS = "\\d{10}\\.\\d{3}";
  const SHAPES = [
    ["Sidekiq 6 and 7's", `${head()},"created_at":1760000000.0}`, SECONDS],
    ["Sidekiq 8's", `${head()},"created_at":1760000000123}`, "\\d{13}"],
    ["one with no created_at", `${head()}}`, SECONDS],
    ["a large one", `${head(`"big":"${"x".repeat(50_000)}",`)},"created_at":1.5}`, SECONDS],
    [
      "one with those names among its fields",
      `${head('"y":{"queue":"no","at":1,"enqueued_at":2},')},"created_at":1.5}`,
      SECONDS,
    ],
    ["one that Lua cannot read", `${head('"y":"\\ud83d",')},"created_at":1.5}`, SECONDS],
  ];
  for (const [name, text, time] of SHAPES) {
    it(`adds enqueued_at to an entry and changes no other byte: ${name}`, async () => {
      await schedule([text]);
      await promoteAll();
      const [promoted, ...others] = await queued("low");
      assert.equal(promoted.replace(new RegExp(`,"enqueued_at":${time}}$`), "}"), text);
      const stamp = JSON.parse(promoted).enqueued_at;
      assert.ok(Math.abs((stamp > 1e11 ? stamp : stamp * 1000) - Date.now()) < 30_000);
      assert.deepEqual(
        [others, await redis.client.zCard("schedule"), await redis.client.sMembers("queues")],
        [[], 0, ["low"]],
      );
    });
  }

  it("renews the enqueued_at of a retry in its place, and drops an `at`", async () => {
    await schedule([`${head('"enqueued_at":5.5,"at":9,')},"created_at":1.5}`], "retry");
    await promoteAll();
    const [promoted] = await queued("low");
    assert.equal(promoted.replace(new RegExp(SECONDS), "NOW"), `${head('"enqueued_at":NOW,')},"created_at":1.5}`);
  });

  it("gives a job that was scheduled 10 hours ahead a latency near 0, and keeps its created_at", async () => {
    await Probe.performIn("10h");
    const [{ job: before }] = await entries(redis, "schedule");
    assert.equal(await promote(), SCHEDULER_POLL_MS);
    await makeDue(redis, "schedule");
    const promotedAfter = Date.now() / 1000;
    await promoteAll();
    const { enqueued_at, ...after } = JSON.parse((await queued("default"))[0]);
    assert.deepEqual(after, before);
    assert.ok(enqueued_at >= promotedAfter && enqueued_at <= Date.now() / 1000);
  });

  it("sleeps until the next job is due, and looks often enough to see any that is a second ahead", async () => {
    assert.ok((await promote()) < 1000);
    await eventually(async () => {
      const due = Date.now() + 600;
      await redis.client.zAdd("retry", { value: `${head()}}`, score: due / 1000 });
      const [before, pause, after] = [Date.now(), await promote(), Date.now()];
      assert.ok(pause > 0 && before + pause <= due + 1 && after + pause >= due, `paused for ${pause} ms`);
    });
  });

  it("promotes from a running worker, never early", async () => {
    const lateness = [];
    const Timed = defineJob("Timed", (due) => lateness.push(Date.now() - due));
    await serve({ jobs: [Timed] });
    for (const due of [100, 400, 1000].map((ahead) => Date.now() + ahead)) await Timed.performAt(new Date(due), due);
    await eventually(() => lateness.length === 3);
    assert.ok(lateness.every((late) => late >= 0));
  });

  it("promotes each entry once and in order, over many queues and shapes, however many workers race", async () => {
    const job = (index) => ({
      class: "Probe",
      args: [index],
      jid: "a",
      queue: `q${index % 7 < 5 ? 0 : 1}`,
      created_at: 1.5,
    });
    const jobs = Array.from({ length: 5000 }, (_, index) => ({
      ...job(index),
      enqueued_at: index % 900 === 450 ? 1.5 : undefined,
    }));
    await schedule(jobs.map((one) => JSON.stringify(one)));
    await Promise.all([promoteAll(), promoteAll(), promoteAll()]);
    for (const queue of ["q0", "q1"]) {
      const expected = jobs.filter((one) => one.queue === queue).map(({ args }) => args);
      assert.deepEqual(
        (await queued(queue)).map((text) => JSON.parse(text).args),
        expected,
      );
    }
  });

  it("does not let a backlog of large retries hold up the schedule", async () => {
    await schedule(
      Array.from({ length: 20 }, (_, index) => `${head(`"big":"${String(index).padEnd(1e6)}",`)}}`),
      "retry",
    );
    await schedule([`${head().replace("low", "soon")}}`]);
    await promote();
    assert.equal(await redis.client.lLen("queue:soon"), 1);
    assert.ok((await redis.client.zCard("retry")) > 10);
  });

  it("keeps what is not a job in the dead set, and goes on", async () => {
    captureLogs("silent");
    const bad = ["{oops", "null", "[]", "{}", '{"class":"Probe","args":null,"queue":"low","jid":"a","created_at":1.5}'];
    await schedule([...bad, `${head()},"created_at":1.5}`, '{"class":"Probe","args":[]}']);
    await promoteAll();
    assert.deepEqual((await entries(redis, "dead")).map(({ job }) => job.args[0]).toSorted(), bad.toSorted());
    assert.deepEqual([(await queued("low")).length, (await queued("default")).length], [1, 1]);
  });

  it("leaves an entry scheduled while its queue's key is not a list, and goes on", async () => {
    const logs = captureLogs();
    await redis.client.set("queue:low", "taken");
    const stuck = `${head()},"created_at":1.5}`;
    await schedule([stuck, stuck.replace("low", "free")]);
    await promoteAll();
    assert.deepEqual([await redis.client.zRange("schedule", 0, -1), (await queued("free")).length], [[stuck], 1]);
    assert.match(logs[0].problem, /WRONGTYPE/);
  });
});
