import { inspect } from "node:util";
import yargs, { type Argv } from "yargs";
import { toError } from "../base/thrown.js";
import { VERSION } from "../base/version.js";
import type { Command } from "./command.js";
import { doctorCommand } from "./doctor-command.js";
import { pushCommand } from "./push-command.js";
import { rubyCommand } from "./ruby-command.js";
import { runCommand } from "./run-command.js";
import { statusCommand } from "./status-command.js";
import { traceCommand } from "./trace-command.js";
import { UsageError } from "./usage-error.js";
import { webCommand } from "./web-command.js";
import { detachValues, explainMistake } from "./words.js";
import { workerCommand } from "./worker-command.js";

const commands = [
  workerCommand,
  pushCommand,
  runCommand,
  rubyCommand,
  statusCommand,
  traceCommand,
  webCommand,
  doctorCommand,
] as readonly unknown[] as readonly Command[];

/** Runs the command line and ends the process, since the user's modules may hold it open. */
export async function main(words: readonly string[]): Promise<never> {
  let status = 0;
  try {
    let parser = baseParser(words);
    for (const command of commands) {
      parser = parser.command(
        command.usage,
        command.summary,
        (inner) => describe(inner, command, words),
        async (args) => {
          status = await command.run(args);
        },
      );
    }
    await parser.parseAsync();
  } catch (thrown) {
    process.stderr.write(`ts-sidekiq: ${explain(toError(thrown))}\n`);
    status = 1;
  }
  // Exiting would cut off what is still on its way into a pipe.
  await Promise.all(
    [process.stdout, process.stderr].map((stream) => new Promise((flushed) => stream.write("", flushed))),
  );
  process.exit(status);
}

function baseParser(words: readonly string[]): Argv {
  return yargs(detachValues(words, commands))
    .scriptName("ts-sidekiq")
    .parserConfiguration({
      "greedy-arrays": false,
      "short-option-groups": false,
      "dot-notation": false,
      "parse-positional-numbers": false,
    })
    .locale("en")
    .version("version", "Show the version", `ts-sidekiq ${VERSION}`)
    .alias({ version: "V", help: "h" })
    .wrap(Math.min(process.stdout.columns ?? 120, 120))
    .exitProcess(false)
    .strict();
}

function describe(parser: Argv, { flags, positionals = {} }: Command, words: readonly string[]): Argv {
  for (const [name, positional] of Object.entries(positionals)) parser.positional(name, positional);
  return parser.options(flags).fail((message: string | null, error: Error | undefined) => {
    if (message === null) throw error!;
    throw new UsageError(explainMistake(message, words, flags, commands));
  });
}

/** Our own errors say all there is to say. One from the user's code is shown with its stack. */
function explain(error: Error): string {
  if (["UsageError", "RedisError", "PushError", "UnsendableError"].includes(error.name)) return error.message;
  return error.cause instanceof Error ? `${error.message}:\n${error.cause.stack}` : (error.stack ?? inspect(error));
}
