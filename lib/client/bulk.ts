import { setImmediate as nextTurn } from "node:timers/promises";
import { toError } from "../base/thrown.js";
import { currentScope } from "../logging/scope.js";
import { encodeJson } from "../wire/encode.js";
import type { Jid } from "../wire/values.js";
import { BATCH_CHARACTERS, BATCH_SIZE } from "./batcher.js";
import type { Client } from "./client.js";
import { argumentsOf, enqueue, keepTrackOf } from "./enqueue.js";
import { BulkPushError } from "./errors.js";
import type { Template } from "./push.js";

type Rows = readonly (readonly unknown[])[];
type Answer = Jid | null | Error;
type Chunk = readonly [start: number, end: number];

/**
 * A job for each row, in order. One bad row refuses them all before any is pushed.
 * `dueAt` is one time for all the rows, or a time for each.
 */
export async function enqueueBulk(
  client: Client,
  template: Template,
  given: Rows,
  dueAt?: number | readonly number[],
): Promise<(Jid | null)[]> {
  const { class: name, jid } = template.fields;
  const refuse = (problem: string): never => {
    throw new TypeError(`Cannot enqueue ${name}: ${problem}`);
  };
  if (!Array.isArray(given)) refuse("a bulk is an array of argument lists, such as [[1], [2]]");
  if (jid !== undefined) refuse("the jobs of a bulk cannot share a jid. Leave it out.");
  if (typeof dueAt === "object" && dueAt.length !== given.length) {
    refuse(`"at" has ${dueAt.length} times for ${given.length} rows. Pass one time, or one for each row.`);
  }
  const rows = given.slice();
  const pushRow = (index: number): Promise<Jid | null> =>
    enqueue(client, template, rows[index]!, typeof dueAt === "object" ? dueAt[index] : dueAt);
  return keepTrackOf(checkAndPush(name, rows, pushRow));
}

/** A bulk of one chunk goes out in this very tick, so it keeps its place among the pushes around it. */
async function checkAndPush(
  name: string,
  rows: Rows,
  pushRow: (index: number) => Promise<Jid | null>,
): Promise<(Jid | null)[]> {
  const chunks: Chunk[] = [];
  for (let start = 0; start < rows.length; start = chunks.at(-1)![1]) {
    // A gate must hear of all the rows before its workflow is handed anything else, or a replay's races could differ.
    if (start > 0 && !currentScope().gate) await nextTurn();
    chunks.push(checkChunk(name, rows, start));
  }

  const answers: Answer[] = [];
  let failure: Error | undefined;
  const pushChunk = ([start, end]: Chunk): Promise<Answer[]> => {
    const sent: Promise<Jid | null>[] = [];
    for (let index = start; index < end; index++) sent.push(pushRow(index));
    return Promise.all(sent).catch((thrown: unknown) => {
      failure ??= toError(thrown);
      return Promise.all(sent.map((answer) => answer.catch(toError)));
    });
  };
  // The next chunk is encoded while Redis works on the one before it.
  let previous: Promise<Answer[]> | undefined;
  for (const chunk of chunks) {
    if (failure) break;
    const current = pushChunk(chunk);
    if (previous) answers.push(...(await previous));
    previous = current;
  }
  if (previous) answers.push(...(await previous));

  if (!failure) return answers as (Jid | null)[];
  const isPartial = answers.some((answer) => typeof answer === "string");
  throw isPartial ? new BulkPushError(failure, answers, rows.length) : failure;
}

/** Checks as many rows as make one batch. */
function checkChunk(name: string, rows: Rows, start: number): Chunk {
  const last = Math.min(start + BATCH_SIZE, rows.length);
  let end = start;
  const subject = (): string => `Cannot enqueue row ${end} of ${name}`;
  for (let size = 0; end < last && size < BATCH_CHARACTERS; end++) {
    const row = rows[end];
    if (!Array.isArray(row)) throw new TypeError(`${subject()}: each row is an array of arguments, as in [[1], [2]]`);
    size += encodeJson({ args: argumentsOf(row) }, subject).length;
  }
  return [start, end];
}
