import assert from "node:assert/strict";
import { readdir } from "node:fs/promises";
import { join } from "node:path";
import { onCleanup } from "../support/cleanup.js";
import { eventually } from "../support/eventually.js";
import { ROOT, tempDir } from "../support/files.js";
import { spawnProcess } from "../support/process.js";
import { visitor } from "./support.js";

describe("npm run demo -- --web", () => {
  it("stays up with jobs to look at, and leaves nothing behind", async () => {
    const TMPDIR = await tempDir();
    const demo = spawnProcess(process.execPath, [join(ROOT, "docs/examples/demo/main.js"), "--web"], {
      env: { TMPDIR },
    });
    // Its processes lead groups of their own, so only the demo can end them.
    onCleanup(() => demo.stop());
    const web = visitor(/http:\S+/.exec(await demo.waitForLine(/The dashboard is at/))[0]);

    const expected = { busy: /ruby/, interactions: /POST \/orders/, workflows: /CloseAccounts/, cron: /RecountStock/ };
    for (const [page, words] of Object.entries(expected))
      await eventually(async () => assert.match(await web.read(page), words), { interval: 250 });
    await demo.stop();
    assert.deepEqual(await readdir(TMPDIR), []);
  });
});
