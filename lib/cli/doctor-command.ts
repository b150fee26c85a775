import { repeatable, type Command } from "./command.js";

const flags = {
  require: { ...repeatable, alias: "r", describe: "Also check the jobs in this file or folder against the fleet" },
  recover: { type: "boolean", describe: "First put the jobs that dead Node workers hold back on their queues" },
  json: { type: "boolean", describe: "Print one JSON object" },
} as const;

export const doctorCommand: Command<typeof flags> = {
  usage: "doctor",
  summary: "Check Redis, the fleet and the queues for trouble",
  flags,
  async run(args) {
    const { runDoctor } = await import("./doctor/run.js");
    return runDoctor(args);
  },
};

export type DoctorArguments = Parameters<typeof doctorCommand.run>[0];
