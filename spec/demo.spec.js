import assert from "node:assert/strict";
import { readdir } from "node:fs/promises";
import { join } from "node:path";
import { ROOT, tempDir } from "./support/files.js";
import { runProcess } from "./support/process.js";

const DEMO = join(ROOT, "docs/examples/demo/main.js");

describe("npm run demo", () => {
  it("follows one request through Node, Ruby and Node, and leaves nothing behind", async () => {
    const TMPDIR = await tempDir();
    const { code, output, lines } = await runProcess(process.execPath, [DEMO], { env: { TMPDIR } });
    assert.equal(code, 0, output);
    const steps = [
      /^web {3}POST \/orders {2}request_id=demo-1/,
      /^node {2}PriceOrder: priced order 393087288629462191 at 3750 cents {2}request_id=demo-1/,
      /^ruby {2}Billing::ChargeJob: charged 3750 cents for order 393087288629462191, .*request_id=demo-1 .*parent_jid/,
      /^node {2}SendReceipt: sent receipt R-2191 for order 393087288629462191 {2}request_id=demo-1 .*parent_jid/,
    ];
    for (const step of steps) assert.equal(lines.filter((line) => step.test(line)).length, 1, `${step} in\n${output}`);
    assert.deepEqual(await readdir(TMPDIR), []);
  });

  it("says which process could not start", async () => {
    const { code, stderr } = await runProcess(process.execPath, [DEMO], { env: { SIDEKIQ_RUBY: "no-such-ruby" } });
    assert.equal(code, 1);
    assert.match(stderr, /The ruby process ended early:\n.*no-such-ruby ENOENT. Has bin\/setup run\?/);
  });
});
