// TypeScript files, treated as a user's project would treat them.
//
//   await typeCheck("spec/types");                       // rejects with the compiler's errors
//   const { code, output } = await runTypeScript(file, { env: { REDIS_URL: redis.url } });
import assert from "node:assert/strict";
import { join } from "node:path";
import { ROOT } from "./files.js";
import { runProcess } from "./process.js";

/** `folder` holds a tsconfig.json. */
export async function typeCheck(folder) {
  const { code, output } = await runProcess(join(ROOT, "node_modules/.bin/tsc"), ["-p", folder], { cwd: ROOT });
  assert.equal(code, 0, output);
}

export function runTypeScript(file, options) {
  return runProcess(process.execPath, [join(ROOT, "spec/support/run-typescript.js"), file], options);
}
