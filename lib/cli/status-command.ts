import type { Command } from "./command.js";

const flags = {
  json: { type: "boolean", describe: "Print one JSON object" },
} as const;

export const statusCommand: Command<typeof flags> = {
  usage: "status",
  summary: "Show the queues, sets and processes, Ruby's included",
  flags,
  async run({ json }) {
    const { describeStatus, readStatus } = await import("./status.js");
    const status = await readStatus();
    process.stdout.write(`${json ? JSON.stringify(status, null, 2) : describeStatus(status)}\n`);
    return 0;
  },
};
