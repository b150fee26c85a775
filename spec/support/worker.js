// Runs the `ts-sidekiq` command against a private Redis, or a proxy to one.
//
//   const worker = await startWorker(redis, ["-r", fixture("jobs.js"), "-c", "1"]);
//   await worker.waitForLog({ msg: "done", jid });
//   const { code, stderr } = await runCli(redis, ["--no-such-flag"]);
//
// The options and the child are those of process.js.
import { join } from "node:path";
import { ROOT } from "./files.js";
import { runProcess, spawnProcess } from "./process.js";

const COMMAND = join(ROOT, "bin/ts-sidekiq");

/** Resolves once the worker has logged `ready`; that line is kept as `worker.ready`. */
export async function startWorker(redis, args, options) {
  const worker = spawnCli(redis, args, options);
  worker.ready = await worker.waitForLog({ msg: "ready" });
  return worker;
}

export function spawnCli(redis, args, options) {
  return spawnProcess(process.execPath, [COMMAND, ...args], against(redis, options));
}

export function runCli(redis, args, options) {
  return runProcess(process.execPath, [COMMAND, ...args], against(redis, options));
}

function against(redis, options = {}) {
  return { ...options, env: { REDIS_URL: redis.url, LOG_LEVEL: undefined, ...options.env } };
}
