import { didYouMean } from "../base/suggest.js";
import { close, currentClient } from "../client/client.js";
import { configure } from "../client/config.js";
import { wireFields } from "../job/options.js";
import { createDefaultLogger } from "../logging/default-logger.js";
import { newJid } from "../wire/jid.js";
import { encodePayload } from "../wire/payload.js";
import { printResult, readArgs } from "./json-args.js";
import { loadJobs } from "./load-jobs.js";
import { LocalChildren } from "./local-children.js";
import { UsageError } from "./usage-error.js";

/** Runs a job once, with no retry and no record in Redis. Its log goes to stderr, so that stdout is its result alone. */
export async function runJob(paths: readonly string[], name: string, json: string | undefined): Promise<number> {
  const args = readArgs(json);
  configure({ logger: createDefaultLogger(process.stderr.fd) });
  const registry = await loadJobs(paths);
  const definition = registry.definitions.find((each) => each.name === name);
  if (!definition) {
    const advice = didYouMean(name, registry.names) || ` They export ${registry.names.slice(0, 20).join(", ")}.`;
    throw new UsageError(`No job in ${paths.join(", ")} is named ${JSON.stringify(name)}.${advice}`);
  }

  // With its retries left, a failure here does not call `retriesExhausted`.
  const job = { ...wireFields(name, definition.options), retry: true, args, jid: newJid() };
  const text = encodePayload(job, Date.now(), "seconds", false);
  const outcome = await new LocalChildren(currentClient(), registry).run(text);
  await close();
  if (outcome.kind !== "done") return 1;
  printResult(outcome.value);
  return 0;
}
