import { repeatable, type Command } from "./command.js";
import { jobPositionals } from "./push-command.js";

const flags = {
  require: {
    ...repeatable,
    alias: "r",
    demandOption: true,
    describe: "A file that exports the job, or a folder of them",
  },
} as const;

export const runCommand: Command<typeof flags, { class: string; args?: string }> = {
  usage: "run <class> [args]",
  summary: "Run one job here and now, and print its result",
  positionals: jobPositionals,
  flags,
  async run(args) {
    const { runJob } = await import("./run-job.js");
    return runJob(args.require, args.class, args.args);
  },
};
