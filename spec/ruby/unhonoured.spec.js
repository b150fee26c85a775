import assert from "node:assert/strict";
import { defineJob } from "ts-sidekiq";
import { eventually } from "../support/eventually.js";
import { useRedis } from "../support/redis.js";
import { captureLogs, pushRaw, serve, waitForEntries } from "../support/server.js";

describe("a payload with a field that only Ruby honours", () => {
  const redis = useRedis();
  let ran;
  const jobs = ["Probe", "Other"].map((name) => defineJob(name, () => ran++));

  beforeEach(() => (ran = 0));

  it("runs, with one warning for each class and field", async () => {
    const logs = captureLogs("warn");
    const all = { lock_digest: "uniquejobs:1", unique_for: 600, bid: "b-1" };
    const payloads = [
      all,
      all,
      { class: "Other", bid: "b-1" },
      { class: "Other", bid: "b-2", unique_for: false, encrypt: false },
    ];
    for (const payload of payloads) await pushRaw(redis, payload);
    await serve({ jobs, concurrency: 1 });
    await eventually(() => ran === 4);
    assert.deepEqual(
      logs.map((line) => `${line.class} ${line.field}`),
      ["Probe lock_digest", "Probe unique_for", "Probe bid", "Other bid"],
    );
    assert.match(logs[3].msg, /^Other has "bid", which Node does not honour: .* its callbacks never fire$/);
  });

  it("fails clearly with `encrypt`, without running and without vanishing", async () => {
    for (const retry of [true, false]) await pushRaw(redis, { args: [1, "ciphertext"], encrypt: true, retry });
    await serve({ jobs });
    for (const set of ["retry", "dead"]) {
      const [{ job }] = await waitForEntries(redis, set, 1);
      assert.deepEqual([job.error_class, job.args, ran], ["EncryptedJobError", [1, "ciphertext"], 0]);
      assert.match(job.error_message, /^Probe has "encrypt": .* Run it in Ruby/);
    }
  });
});
