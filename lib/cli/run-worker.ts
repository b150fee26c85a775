import { close } from "../client/client.js";
import { features } from "../features.js";
import { logger } from "../logging/logger.js";
import { currentScope } from "../logging/scope.js";
import { Launcher } from "../server/launcher.js";
import { resolveServerOptions } from "../server/options.js";
import { report } from "../server/report.js";
import type { FileSettings } from "./config/sidekiq-yml.js";
import { loadJobs } from "./load-jobs.js";
import type { Supervision } from "./supervised.js";
import { UsageError } from "./usage-error.js";
import type { WorkerArguments } from "./worker-command.js";

export const SIGNALS = ["TERM", "INT", "TSTP", "TTIN"] as const;

/** Runs a worker until it is told to stop, and gives the exit status. */
export async function runWorker(args: WorkerArguments, supervisor?: Supervision): Promise<number> {
  if (!args.require) throw new UsageError("Name the jobs to run with -r, as in: ts-sidekiq -r ./jobs");
  if (args.environment) process.env.NODE_ENV = args.environment;
  const { verbose, unhonoured, ...chosen } = await settingsOf(args);
  if (verbose) process.env.LOG_LEVEL = "debug";

  // A signal that comes during the boot is kept for its end, except that there is nothing yet to stop gently.
  const early: string[] = [];
  let obey = (name: string): unknown => (name === "TERM" || name === "INT" ? process.exit(0) : early.push(name));
  for (const name of SIGNALS) process.on(`SIG${name}`, () => obey(name));

  const jobs = await loadJobs(args.require);
  if (verbose) logger.level = "debug";
  if (unhonoured.length > 0)
    logger.warn({ settings: unhonoured }, `a Node worker does not follow these settings of ${args.config}`);
  const { liveness, healthPort, healthHost } = args;
  const settings = resolveServerOptions({ jobs, ...chosen, liveness, healthPort, healthHost }, false);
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

/** Flags win over the file, which is read only when named: the one lying in a Rails app lists Ruby's queues. */
async function settingsOf(args: WorkerArguments): Promise<FileSettings> {
  let file: FileSettings = { unhonoured: [] };
  if (args.config !== undefined) {
    const { environmentName, readSidekiqYml } = await import("./config/sidekiq-yml.js");
    file = readSidekiqYml(args.config, args.environment ?? environmentName(process.env));
  }
  const { concurrency = file.concurrency, timeout = file.timeout, tag = file.tag, verbose = file.verbose } = args;
  return {
    ...file,
    concurrency,
    timeout,
    tag,
    verbose,
    ...(args.queue && { queues: args.queue, capsules: undefined }),
  };
}
