import type { Command } from "./command.js";

export const rubyCommand: Command = {
  usage: "ruby",
  summary: "Print the optional Ruby file, for config/initializers/",
  flags: {},
  async run() {
    const { rubyFile } = await import("../ruby/ruby-file.js");
    process.stdout.write(await rubyFile());
    return 0;
  },
};
