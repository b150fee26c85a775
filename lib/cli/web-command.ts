import { repeatable, textFlag, wholeNumberFlag, type Command } from "./command.js";

const flags = {
  port: { ...wholeNumberFlag("--port", 0, 65_535), describe: "The port to listen on (7433)" },
  host: {
    ...textFlag("--host"),
    describe:
      "The address to listen on (127.0.0.1). Beyond loopback, set TS_SIDEKIQ_WEB_USERNAME and TS_SIDEKIQ_WEB_PASSWORD",
  },
  "read-only": { type: "boolean", describe: "Show everything and change nothing" },
  "allow-host": { ...repeatable, describe: "A host name to answer to, such as that of a proxy in front" },
  name: { ...textFlag("--name"), describe: "Shown on every page, such as production" },
} as const;

export const webCommand: Command<typeof flags> = {
  usage: "web",
  summary: "Serve the dashboard",
  flags,
  async run(args) {
    const { runWeb } = await import("./run-web.js");
    return runWeb(args);
  },
};

export type WebArguments = Parameters<typeof webCommand.run>[0];
