// Paths and scratch folders.
//
//   fixture("jobs/echo.js");                                  // an absolute path in spec/fixtures
//   const dir = await tempDir({ "app/jobs.ts": "export {}" }); // removed after the test
import { mkdir, mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { onCleanup } from "./cleanup.js";

export const ROOT = fileURLToPath(new URL("../..", import.meta.url));

export function fixture(path) {
  return join(ROOT, "spec/fixtures", path);
}

export async function tempDir(files = {}) {
  const dir = await mkdtemp(join(tmpdir(), "ts-sidekiq-"));
  onCleanup(() => rm(dir, { recursive: true, force: true }));
  for (const [name, text] of Object.entries(files)) {
    await mkdir(dirname(join(dir, name)), { recursive: true });
    await writeFile(join(dir, name), text);
  }
  return dir;
}
