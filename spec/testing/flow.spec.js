import assert from "node:assert/strict";
import { defineJob, IterableJob } from "ts-sidekiq";
import { clear, disable, drain, fake, inline, jobs } from "ts-sidekiq/testing";
import { eventually } from "../support/eventually.js";
import { captureLogs } from "../support/server.js";

describe("the test modes, without Redis,", () => {
  let ran;
  const job = (options) => defineJob("Probe", (...args) => ran.push(args) && args, options);
  const byUser = { debounce: { for: "1h", key: (user) => user } };

  class Letters extends IterableJob("Letters") {
    *items([word], cursor = -1) {
      for (let index = cursor + 1; index < word.length; index++) yield [word[index], index];
    }
    async eachIteration(letter) {
      ran.push(letter);
      if (letter === "!") await Letters.cancel(this.jid);
      if (letter === "?") throw new Error("what");
    }
    onComplete() {
      return ran.join("");
    }
  }

  beforeEach(() => {
    ran = [];
    captureLogs("silent");
    fake();
  });
  afterEach(() => disable());

  it("stop a duplicate until its job has run or is cleared", async () => {
    const Probe = job({ unique: { for: "1h" } });
    const jid = await Probe.performAsync(1);
    assert.equal(await Probe.performAsync(1), null);
    const duplicate = await Probe.dispatch(1);
    assert.equal(await drain(), 1);
    assert.deepEqual([duplicate.jid, await duplicate.wait()], [jid, [1]]);
    assert.ok(await Probe.performAsync(1));
    clear();
    assert.ok(await Probe.performAsync(1));
  });

  it("release a lock at the start, or only when it lapses", async () => {
    const pushed = [];
    const Again = defineJob("Again", async () => pushed.length === 0 && pushed.push(await Again.performAsync()), {
      unique: { for: "1h", until: "start" },
    });
    await Again.performAsync();
    assert.equal(await drain(), 2);

    inline();
    const Probe = job({ unique: { for: "1h", until: "expired" } });
    await Probe.performAsync(1);
    assert.equal(await Probe.performAsync(1), null);
    const Brief = job({ unique: { for: "5ms", until: "expired" } });
    await Brief.performAsync(2);
    await eventually(() => Brief.performAsync(2));
  });

  it("keep one job for a burst, with the last arguments", async () => {
    const Probe = job(byUser);
    const jid = await Probe.performAsync("ann", 1);
    const run = await Probe.dispatch("ann", 2);
    assert.equal(await Probe.performAsync("ann", 3), jid);
    assert.deepEqual(
      jobs().map(({ jid, args }) => [jid, args]),
      [[jid, ["ann", 3]]],
    );
    await drain();
    assert.deepEqual(await run.wait(), ["ann", 3]);
    assert.notEqual(await Probe.performAsync("ann", 4), jid);
  });

  it("inline, take the pushes that are made together for a burst", async () => {
    inline();
    const Probe = job(byUser);
    await Probe.performBulk([
      ["ann", 1],
      ["ann", 2],
    ]);
    await Probe.performAsync("ann", 3);
    assert.deepEqual(ran, [
      ["ann", 2],
      ["ann", 3],
    ]);
  });

  it("drop a job that has expired by the time of the drain", async () => {
    const run = await job({ expiresIn: "1ms" }).dispatch();
    await eventually(() => Date.now() > jobs()[0].expires_at * 1000 + 1);
    await drain();
    await assert.rejects(run.wait(), { name: "JobExpiredError" });
    assert.deepEqual(ran, []);
  });

  it("iterate, and keep the progress of a job that failed", async () => {
    const run = await Letters.dispatch("abc");
    const failing = await Letters.performAsync("de?f");
    await assert.rejects(drain(), /what/);
    assert.equal(await run.wait(), "abc");
    assert.equal(await Letters.progress(run.jid), undefined);
    assert.equal((await Letters.progress(failing)).done, 2);
  });

  it("cancel an iteration, before or while it runs", async () => {
    await Letters.cancel(await Letters.performAsync("xyz"));
    const run = await Letters.dispatch("a!b");
    await drain();
    await assert.rejects(run.wait(), { name: "JobCancelledError" });
    assert.deepEqual(ran, ["a", "!"]);
  });
});
