import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import { everyItem, Interactions } from "../../interactions/reader.js";
import type { StoredInteraction, TaskState } from "../../interactions/types.js";
import { printable } from "../../logging/readable.js";
import { RedisError } from "../../redis/errors.js";
import type { TraceArguments } from "../trace-command.js";
import { UsageError } from "../usage-error.js";
import { Family } from "./family.js";
import { linesOf } from "./lines.js";
import { LogFile } from "./log-file.js";
import { headingOf, rowOf } from "./tree.js";

const LARGEST_WRITE = 64 * 1024;

export async function trace(args: TraceArguments): Promise<number> {
  const id = args.id.trim();
  if (id === "") throw new UsageError("trace needs a request id or a jid");
  if (args.require) await (await import("../load-jobs.js")).loadJobs(args.require);

  let scratch: string | undefined;
  const makeScratch = async (): Promise<string> => (scratch ??= await mkdtemp(join(tmpdir(), "ts-sidekiq-trace-")));
  try {
    const files: LogFile[] = [];
    for (const name of new Set(args.logs)) files.push(await LogFile.open(name, makeScratch));
    if (await print(report(id, files, args))) return 0;
  } finally {
    if (scratch) await rm(scratch, { recursive: true });
  }
  const quoted = JSON.stringify(id);
  throw new UsageError(
    args.logs?.length
      ? `No interaction and no log line has the request id or jid ${quoted}. Logs are read as UTF-8.`
      : `No interaction has the request id or jid ${quoted}. It was not recorded, or is no longer kept. Name log files to search those.`,
  );
}

async function* report(id: string, files: readonly LogFile[], { tree, state }: TraceArguments): AsyncGenerator<string> {
  const family = new Family();
  family.addRequest(id);
  family.addJob(id);
  try {
    for await (const row of storedTrees(id, state, family)) if (tree) yield row;
  } catch (error) {
    if (files.length === 0 || !(error instanceof RedisError)) throw error;
    process.stderr.write(`ts-sidekiq: going by the logs alone. ${error.message}\n`);
  }
  await family.gather(files);
  yield* linesOf(family, files);
}

/** The jobs that it meets join the family, so that their lines are found even where those name no request. */
async function* storedTrees(id: string, state: TaskState | undefined, family: Family): AsyncGenerator<string> {
  const all = new Interactions();
  const found = await all.find(id);
  if (!found) return;
  const under = found.key === id || found.id === id ? undefined : id;
  if (under === undefined) family.addRequest(found.id);
  family.time = found.startedAt.getTime();

  const records: StoredInteraction[] = [];
  if (found.id === id) for await (const record of everyItem((page) => all.list({ id, ...page }))) records.push(record);
  else records.push(found);

  for (const record of records.toReversed()) {
    yield* headingOf(record);
    let top = under === undefined ? 0 : undefined;
    for await (const task of everyItem((page) => all.tasks(record.key, { state, under, ...page }))) {
      family.addJob(task.jid);
      top ??= task.depth;
      yield rowOf(task, state ? 0 : task.depth - top, record);
    }
    yield "";
  }
}

/** Says whether there was anything to print. A reader that has seen enough, as `head` has, is no error. */
async function print(lines: AsyncIterable<string>): Promise<boolean> {
  let hasPrinted = false;
  async function* chunks(): AsyncGenerator<string> {
    let text = "";
    for await (const line of lines) {
      hasPrinted = true;
      text += `${printable(line.replaceAll("\t", "    "))}\n`;
      if (text.length < LARGEST_WRITE) continue;
      yield text;
      text = "";
    }
    yield text;
  }
  process.stdout.on("error", () => {});
  await pipeline(chunks, process.stdout, { end: false }).catch((error: NodeJS.ErrnoException) => {
    if (error.code !== "EPIPE") throw error;
  });
  return hasPrinted;
}
