import { setImmediate as nextTurn } from "node:timers/promises";
import { toError } from "../base/thrown.js";
import { currentScope } from "../logging/scope.js";
import { encodeJson } from "../wire/encode.js";
import { newJid } from "../wire/jid.js";
import type { Jid } from "../wire/values.js";
import { BATCH_CHARACTERS, BATCH_SIZE } from "./batcher.js";
import type { Client } from "./client.js";
import { argumentsOf, enqueue, keepTrackOf, undisturbedPush } from "./enqueue.js";
import { BulkPushError } from "./errors.js";
import type { Template } from "./push.js";

type Answer = Jid | null | Error;

interface Bulk {
  readonly client: Client;
  readonly template: Template;
  readonly rows: readonly (readonly unknown[])[];
  /** One time for all the rows, or a time for each. */
  readonly dueAt: number | readonly number[] | undefined;
}

/** A job for each row, in order. One bad row refuses them all before any is pushed. */
export async function enqueueBulk(
  client: Client,
  template: Template,
  rows: Bulk["rows"],
  dueAt?: Bulk["dueAt"],
): Promise<(Jid | null)[]> {
  const { class: name, jid } = template.fields;
  const refuse = (problem: string): never => {
    throw new TypeError(`Cannot enqueue ${name}: ${problem}`);
  };
  if (!Array.isArray(rows)) refuse("a bulk is an array of argument lists, such as [[1], [2]]");
  if (jid !== undefined) refuse("the jobs of a bulk cannot share a jid. Leave it out.");
  if (typeof dueAt === "object" && dueAt.length !== rows.length) {
    refuse(`"at" has ${dueAt.length} times for ${rows.length} rows. Pass one time, or one for each row.`);
  }
  return keepTrackOf(checkAndPush({ client, template, rows: rows.slice(), dueAt }));
}

/** A bulk of one chunk goes out in this very tick, so it keeps its place among the pushes around it. */
async function checkAndPush(bulk: Bulk): Promise<(Jid | null)[]> {
  const { length } = bulk.rows;
  const first = encodeChunk(bulk, 0);
  for (let start = first.length; start < length; start += encodeChunk(bulk, start).length) {
    // A gate must hear of all the rows before its workflow is handed anything else, or a replay's races could differ.
    if (!currentScope().gate) await nextTurn();
  }

  const answers: Answer[] = [];
  let failure: Error | undefined;
  const collect = (chunk: Answer[] | undefined): void => {
    for (const answer of chunk ?? []) answers.push(answer);
    failure ??= chunk?.find((answer) => answer instanceof Error);
  };
  // The next chunk is encoded while Redis works on the one before it. Keeping them all would double the memory.
  let previous: Promise<Answer[]> | undefined;
  try {
    for (let start = 0; start < length && !failure;) {
      const chunk = start === 0 ? first : encodeChunk(bulk, start);
      const current = pushTogether(bulk, chunk) ?? pushEach(bulk, start, start + chunk.length);
      start += chunk.length;
      if (previous) collect(await previous);
      previous = current;
    }
  } catch (thrown) {
    // A row was changed after it was checked.
    failure = toError(thrown);
  }
  collect(await previous);

  if (!failure) return answers as (Jid | null)[];
  const isPartial = answers.some((answer) => typeof answer === "string");
  throw isPartial ? new BulkPushError(failure, answers, length) : failure;
}

/** The JSON of `{ args }` for as many rows as make one batch. */
function encodeChunk({ template, rows }: Bulk, start: number): string[] {
  const chunk: string[] = [];
  const subject = (): string => `Cannot enqueue row ${start + chunk.length} of ${template.fields.class}`;
  const most = Math.min(BATCH_SIZE, rows.length - start);
  for (let size = 0; chunk.length < most && size < BATCH_CHARACTERS; size += chunk.at(-1)!.length) {
    const row = rows[start + chunk.length];
    if (!Array.isArray(row)) throw new TypeError(`${subject()}: each row is an array of arguments, as in [[1], [2]]`);
    chunk.push(encodeJson({ args: argumentsOf(row) }, subject));
  }
  return chunk;
}

function pushEach({ client, template, rows, dueAt }: Bulk, start: number, end: number): Promise<Answer[]> {
  const sent: Promise<Jid | null>[] = [];
  for (let index = start; index < end; index++) {
    sent.push(enqueue(client, template, rows[index]!, typeof dueAt === "object" ? dueAt[index] : dueAt));
  }
  return Promise.all(sent).catch(() => Promise.all(sent.map((answer) => answer.catch(toError))));
}

/** Where the payloads differ only in their arguments and jids, one is encoded as usual and the rest are cut from it. */
function pushTogether(
  { client, template, dueAt: when }: Bulk,
  chunk: readonly string[],
): Promise<Answer[]> | undefined {
  // Only the last row can be large, and only `enqueue` holds a whole payload against the size limit.
  if (typeof when === "object" || !client.backend.sendBatch || chunk.at(-1)!.length > BATCH_CHARACTERS)
    return undefined;
  const model = undisturbedPush(client, template, [], when);
  if (!model) return undefined;

  const { queue, dueAt } = model;
  const [head, tail] = model.text.split(`"args":[],"jid":"${model.jid}`);
  const entries = chunk.map((json) => {
    const jid = newJid();
    const text = `${head}${json.slice(1, -1)},"jid":"${jid}${tail}`;
    return { jid, queue, text, dueAt, front: false, effects: undefined };
  });
  return client.backend.sendBatch(model.job.class, entries);
}
