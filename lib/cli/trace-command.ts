import { TASK_STATES } from "../interactions/types.js";
import { repeatable, single, type Command } from "./command.js";

const flags = {
  state: {
    ...single("--state", `one of ${TASK_STATES.join(", ")}`, (text) => TASK_STATES.find((state) => state === text)),
    describe: "Only the jobs in this state, such as dead",
  },
  tree: { type: "boolean", default: true, describe: "Print the stored tree. --no-tree leaves only the log lines" },
  require: { ...repeatable, alias: "r", describe: "The worker's files, if they configure Redis or another store" },
} as const;

export const traceCommand: Command<typeof flags, { id: string; logs?: string[] }> = {
  usage: "trace <id> [logs..]",
  summary: "Print the jobs under a request id or jid, and their lines in log files",
  positionals: {
    id: { type: "string", describe: "A request id, a jid, or an interaction's key" },
    logs: { type: "string", describe: "Log files of ts-sidekiq, Sidekiq or Rails: plain, .gz, or - for stdin" },
  },
  flags,
  async run(args) {
    const { trace } = await import("./trace/trace.js");
    // yargs drops a lone dash from a list.
    return trace({ ...args, logs: process.argv.includes("-") ? [...(args.logs ?? []), "/dev/stdin"] : args.logs });
  },
};

export type TraceArguments = Parameters<typeof traceCommand.run>[0];
