import { durationFlag, textFlag, type Command } from "./command.js";

const flags = {
  queue: { ...textFlag("-q"), alias: "q", describe: "The queue (default)" },
  in: { ...durationFlag("--in"), describe: "Schedule it this far ahead, as in 5m" },
  wait: { type: "boolean", describe: "Wait for the job, and print its result" },
  timeout: {
    ...durationFlag("--timeout"),
    describe: "How long --wait waits, from when the job is due (1m)",
    implies: "wait",
  },
} as const;

export const jobPositionals = {
  class: { type: "string", describe: "The job's name" },
  args: { type: "string", describe: `Its arguments as a JSON array, such as '[7, "text"]'` },
} as const;

export const pushCommand: Command<typeof flags, { class: string; args?: string }> = {
  usage: "push <class> [args]",
  summary: "Enqueue one job, and print its jid",
  positionals: jobPositionals,
  flags,
  async run(args) {
    const { pushJob } = await import("./push-job.js");
    return pushJob(args);
  },
};

export type PushArguments = Parameters<typeof pushCommand.run>[0];
