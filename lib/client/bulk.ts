import { setImmediate as nextTurn } from "node:timers/promises";
import { toError } from "../base/thrown.js";
import { encodeJson } from "../wire/encode.js";
import type { Jid } from "../wire/values.js";
import { BATCH_SIZE } from "./batcher.js";
import type { Client } from "./client.js";
import { argumentsOf, enqueue, keepTrackOf } from "./enqueue.js";
import { BulkPushError } from "./errors.js";
import type { Template } from "./push.js";

type Rows = readonly (readonly unknown[])[];
type Answer = Jid | null | Error;

/** A job for each row, in order. One bad row refuses them all before any is pushed. */
export function enqueueBulk(client: Client, template: Template, rows: Rows, dueAt?: number): Promise<(Jid | null)[]> {
  const { class: name, jid } = template.fields;
  if (!Array.isArray(rows))
    return Promise.reject(
      new TypeError(`Cannot enqueue ${name}: a bulk is an array of argument lists, such as [[1], [2]]`),
    );
  if (jid !== undefined)
    return Promise.reject(
      new TypeError(`Cannot enqueue ${name}: the jobs of a bulk cannot share a jid. Leave it out.`),
    );
  return keepTrackOf(pushRows(name, rows.slice(), (args) => enqueue(client, template, args, dueAt)));
}

async function pushRows(
  name: string,
  rows: Rows,
  pushRow: (args: readonly unknown[]) => Promise<Jid | null>,
): Promise<(Jid | null)[]> {
  for (let index = 0; index < rows.length; index++) {
    checkRow(name, rows[index], index);
    if (index % (4 * BATCH_SIZE) === 4 * BATCH_SIZE - 1) await nextTurn();
  }

  const answers: Answer[] = [];
  let failure: Error | undefined;
  const fail = (thrown: unknown): Error => {
    const error = toError(thrown);
    failure ??= error;
    return error;
  };
  // The next batch is encoded while Redis works on the one before it.
  let previous: Promise<Answer[]> | undefined;
  for (let start = 0; start < rows.length && !failure; start += BATCH_SIZE) {
    const current = Promise.all(rows.slice(start, start + BATCH_SIZE).map((args) => pushRow(args).catch(fail)));
    if (previous) answers.push(...(await previous));
    previous = current;
  }
  if (previous) answers.push(...(await previous));

  if (!failure) return answers as (Jid | null)[];
  throw answers.some((answer) => typeof answer === "string")
    ? new BulkPushError(failure, answers, rows.length)
    : failure;
}

function checkRow(name: string, row: unknown, index: number): void {
  const subject = `Cannot enqueue row ${index} of ${name}`;
  if (!Array.isArray(row)) throw new TypeError(`${subject}: each row is an array of arguments, as in [[1], [2]]`);
  encodeJson({ args: argumentsOf(row) }, subject);
}
