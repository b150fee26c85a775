import assert from "node:assert/strict";
import { join } from "node:path";
import { ROOT } from "../support/files.js";
import { runProcess } from "../support/process.js";

const LONGEST_MS = 300_000;

describe("a short chaos run", () => {
  it("loses nothing, leaves nothing, and repeats only what a fault caught in flight", async () => {
    const args = [join(ROOT, "spec/chaos/run.js"), "--jobs", "5000", "--seconds", "12", "--json"];
    const { code, logs, output } = await runProcess(process.execPath, args, { timeout: LONGEST_MS });
    const report = logs.find(({ problems }) => problems);
    assert.ok(report, output);

    assert.deepEqual(
      Object.entries(report.problems).filter(([, found]) => found.length > 0),
      [],
    );
    assert.equal(Object.keys(report.faults).length, 9);
    assert.ok(report.pushes.confirmed + (report.pushes.stopped ?? 0) >= 5_000, output);
    assert.equal(code, 0);
  }).timeout(LONGEST_MS + 10_000);
});
