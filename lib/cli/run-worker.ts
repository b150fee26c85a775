import { close } from "../client/client.js";
import { features } from "../features.js";
import { logger } from "../logging/logger.js";
import { currentScope } from "../logging/scope.js";
import { Launcher } from "../server/launcher.js";
import { resolveServerOptions } from "../server/options.js";
import { report } from "../server/report.js";
import { loadJobs } from "./load-jobs.js";
import type { Supervision } from "./supervised.js";
import { UsageError } from "./usage-error.js";
import type { WorkerArguments } from "./worker-command.js";

export const SIGNALS = ["TERM", "INT", "TSTP", "TTIN"] as const;

/** Runs a worker until it is told to stop, and gives the exit status. */
export async function runWorker(args: WorkerArguments, supervisor?: Supervision): Promise<number> {
  if (!args.require) throw new UsageError("Name the jobs to run with -r, as in: ts-sidekiq -r ./jobs");
  if (args.environment) process.env.NODE_ENV = args.environment;
  if (args.verbose) process.env.LOG_LEVEL = "debug";

  // A signal that comes during the boot is kept for its end, except that there is nothing yet to stop gently.
  const early: string[] = [];
  let obey = (name: string): unknown => (name === "TERM" || name === "INT" ? process.exit(0) : early.push(name));
  for (const name of SIGNALS) process.on(`SIG${name}`, () => obey(name));

  const jobs = await loadJobs(args.require);
  if (args.verbose) logger.level = "debug";
  const { queue: queues, concurrency, timeout, tag, liveness, healthPort, healthHost } = args;
  const options = { jobs, queues, concurrency, timeout, tag, liveness, healthPort, healthHost };
  const settings = resolveServerOptions(options, false);
  const launcher = new Launcher(settings, features, supervisor);
  obey = (name) => early.push(name);
  await launcher.start();
  supervisor?.announceReady(settings.timeoutMs);
  obey = (name) => launcher.signal(name);
  early.forEach(obey);

  let status = 0;
  process.on("uncaughtException", (thrown) => {
    if (currentScope().run) return;
    // Nobody knows what state this has left behind, so the worker finishes its jobs and makes way for a new one.
    report(thrown, { during: "code outside any job" });
    status = 1;
    void launcher.stop();
  });
  await launcher.stopped;
  await close();
  return status;
}
