// A user's project in a scratch folder, with this checkout linked in as its ts-sidekiq.
//
//   const cwd = await project({ "package.json": { type: "module" }, "jobs.ts": "export {}" });
//   const worker = await startWorker(redis, ["-r", "jobs.ts"], { cwd });
import { mkdir, realpath, symlink } from "node:fs/promises";
import { join } from "node:path";
import { ROOT, tempDir } from "./files.js";

export async function project(files) {
  const texts = Object.entries({ "package.json": { type: "module" }, ...files }).map(([name, content]) => [
    name,
    typeof content === "string" ? content : JSON.stringify(content),
  ]);
  const dir = await realpath(await tempDir(Object.fromEntries(texts)));
  await mkdir(join(dir, "node_modules"), { recursive: true });
  await symlink(ROOT, join(dir, "node_modules/ts-sidekiq"));
  return dir;
}
