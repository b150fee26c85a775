import { close } from "../client/client.js";
import { configure } from "../client/config.js";
import { features } from "../features.js";
import type { Registry } from "../job/registry.js";
import { logger } from "../logging/logger.js";
import { currentScope } from "../logging/scope.js";
import { Launcher } from "../server/launcher.js";
import { resolveServerOptions } from "../server/options.js";
import { report } from "../server/report.js";
import { DEFAULT_QUEUE } from "../wire/payload.js";
import type { FileSettings } from "./config/sidekiq-yml.js";
import { loadJobs } from "./load-jobs.js";
import type { Supervision } from "./supervised.js";
import { UsageError } from "./usage-error.js";
import type { WorkerArguments } from "./worker-command.js";

export const SIGNALS = ["TERM", "INT", "TSTP", "TTIN"] as const;
const BOOT_GRACE_MS = 1_000;

/** Runs a worker until it is told to stop, and gives the exit status. */
export async function runWorker(args: WorkerArguments, supervisor?: Supervision): Promise<number> {
  if (!args.require) throw new UsageError("Name the jobs to run with -r, as in: ts-sidekiq -r ./jobs");
  if (args.environment) process.env.NODE_ENV = args.environment;
  const { verbose, max_retries, dead_max_jobs, dead_timeout_in_seconds, ...chosen } = await settingsOf(args);
  // Before the jobs are loaded, so that their own `configure` wins.
  if (args.config)
    configure({ maxRetries: max_retries, deadMaxJobs: dead_max_jobs, deadTimeout: dead_timeout_in_seconds });
  if (verbose) process.env.LOG_LEVEL = "debug";

  const signals = holdSignals();
  const jobs = await loadJobs(args.require);
  const { liveness, healthPort, healthHost } = args;
  const options = { jobs, ...chosen, liveness, healthPort, healthHost };
  const settings = UsageError.around(() => resolveServerOptions(options, false, "The worker's settings"));
  const launcher = UsageError.around(() => new Launcher(settings, features, supervisor));
  if (verbose) logger.level = "debug";
  if (!chosen.queues && !chosen.capsules) warnOfOtherQueues(jobs);
  await launcher.start();
  supervisor?.announceReady(settings.timeoutMs);
  signals.passTo((name) => launcher.signal(name));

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

/** A worker that was told its queues may well leave some jobs to others. One that was told none has likely been forgotten. */
function warnOfOtherQueues({ definitions }: Registry): void {
  const all = definitions.flatMap((definition) => [definition, ...(definition.variants?.values() ?? [])]);
  const queues = new Set([DEFAULT_QUEUE, ...all.flatMap(({ options }) => options.queue ?? [])]);
  if (queues.size === 1) return;
  const flags = [...queues].map((queue) => `-q ${queue}`).join(" ");
  logger.warn(`Without -q this worker serves only "${DEFAULT_QUEUE}". To run all of its jobs, give it ${flags}`);
}

/** A signal that comes during the boot is kept for its end. If it asks for a stop, the boot gets only a moment more. */
function holdSignals(): { passTo(worker: (name: string) => void): void } {
  const early: string[] = [];
  let giveUp: NodeJS.Timeout | undefined;
  let obey = (name: string): void => {
    early.push(name);
    if (name === "TERM" || name === "INT") giveUp ??= setTimeout(() => process.exit(0), BOOT_GRACE_MS);
  };
  for (const name of SIGNALS) process.on(`SIG${name}`, () => obey(name));
  return {
    passTo(worker) {
      clearTimeout(giveUp);
      obey = worker;
      for (const name of early) worker(name);
    },
  };
}

/** Flags win over the file, which is read only when named: the one lying in a Rails app lists Ruby's queues. */
async function settingsOf(args: WorkerArguments): Promise<FileSettings> {
  let file: FileSettings = {};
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
