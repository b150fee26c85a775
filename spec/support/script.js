// Runs a few lines of ES module in a process of their own, where "ts-sidekiq" is this package.
//
//   const { code, logs } = await runScript('import { logger } from "ts-sidekiq"; logger.info("hi");', { env });
import { ROOT } from "./files.js";
import { runProcess } from "./process.js";

export function runScript(source, { env, ...options } = {}) {
  const settings = { ...options, cwd: ROOT, env: { LOG_LEVEL: undefined, ...env } };
  return runProcess(process.execPath, ["--input-type=module", "--eval", source], settings);
}
