import { toMilliseconds } from "../base/duration.js";
import { summarize, toError } from "../base/thrown.js";
import { checkName, checkPushOptions } from "../define/check-options.js";
import { Handle } from "../define/handle.js";
import { printResult, readArgs } from "./json-args.js";
import type { PushArguments } from "./push-command.js";
import { UsageError } from "./usage-error.js";

export async function pushJob(given: PushArguments): Promise<number> {
  const { class: name, queue, in: delay = "0s", timeout = "1m" } = given;
  const args = readArgs(given.args);
  const job = UsageError.around(
    () => new Handle({ name: checkName(name, "push"), options: checkPushOptions({}, { queue }, "push") }),
  );
  if (!given.wait) {
    process.stdout.write(`${await job.performIn(delay, ...args)}\n`);
    return 0;
  }

  const run = await job.dispatchIn(delay, ...args);
  try {
    printResult(await run.wait(toMilliseconds(delay) + toMilliseconds(timeout)));
    return 0;
  } catch (thrown) {
    const error = summarize(toError(thrown));
    process.stderr.write(`ts-sidekiq: ${name} (${run.jid}) gave no result. ${error.name}: ${error.message}\n`);
    return 1;
  }
}
