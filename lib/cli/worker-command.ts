import { durationFlag, repeatable, textFlag, wholeNumberFlag, type Command } from "./command.js";
import { joinSupervisor } from "./supervised.js";
import { UsageError } from "./usage-error.js";

const flags = {
  require: { ...repeatable, alias: "r", describe: "A .ts or .js file that exports jobs, or a folder of them" },
  queue: {
    ...repeatable,
    alias: "q",
    describe: "A queue, as NAME or NAME,WEIGHT. Without weights the order is strict",
    coerce: (queues: string[]) => queues.map(readQueue),
  },
  concurrency: { ...wholeNumberFlag("-c", 1, 10_000), alias: "c", describe: "How many jobs run at once (10)" },
  timeout: {
    ...durationFlag("-t"),
    alias: "t",
    describe: "Seconds that a shutdown waits for running jobs (25)",
  },
  tag: { ...textFlag("-g"), alias: "g", describe: "The tag on Sidekiq's Busy page" },
  environment: {
    ...textFlag("-e"),
    alias: "e",
    describe: "Sets NODE_ENV before the jobs are loaded, and chooses the section of -C",
  },
  config: { ...textFlag("-C"), alias: "C", describe: "A sidekiq.yml to take settings from. Flags win over it" },
  verbose: { type: "boolean", alias: "v", describe: "Log at the debug level" },
  liveness: {
    ...durationFlag("--liveness"),
    describe: "How long a worker may be out of touch before its jobs are recovered (15s)",
  },
  processes: {
    ...wholeNumberFlag("--processes", 1, 256),
    describe: "Runs this many workers, and replaces any that ends",
  },
  "health-port": { ...wholeNumberFlag("--health-port", 1, 65_535), describe: "Answers /live and /ready on this port" },
  "health-host": { ...textFlag("--health-host"), describe: "The address that --health-port listens on (every one)" },
} as const;

export const workerCommand: Command<typeof flags> = {
  usage: "$0",
  summary: "Run a worker",
  flags,
  async run(args) {
    const supervisor = joinSupervisor();
    if (args.processes !== undefined && !supervisor) {
      const { supervise } = await import("./supervisor.js");
      const health = args.healthPort === undefined ? undefined : { port: args.healthPort, host: args.healthHost };
      return supervise(args.processes, health);
    }
    const { runWorker } = await import("./run-worker.js");
    return runWorker(args, supervisor);
  },
};

export type WorkerArguments = Parameters<typeof workerCommand.run>[0];

function readQueue(text: string): string | [string, number] {
  const [, name, weight] = /^\s*([^,]*[^,\s])\s*(?:,\s*([1-9]\d{0,8})\s*)?$/.exec(text) ?? [];
  if (name === undefined)
    throw new UsageError(
      `-q takes NAME or NAME,WEIGHT with a weight of 1 or more, but got "${text}". Give each queue a -q of its own.`,
    );
  return weight === undefined ? name : [name, Number(weight)];
}
