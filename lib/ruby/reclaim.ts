/**
 * An idle Ruby thread gets each new job of its queues before a Node worker can. Without the Ruby file, it fails
 * the job with a NameError, and would do the same at every retry. So Node takes such jobs back.
 */

import type { Worker } from "../job/feature.js";
import { sidekiq } from "../redis/keys.js";
import { moveEntries } from "../redis/move-entries.js";
import { toQueue } from "../redis/moves.js";
import { handedBack } from "../redis/ruby/keys.js";
import { MISSING_CLASS_ERRORS, readNameErrors } from "../redis/ruby/misdelivered.js";
import { wrappedName } from "../wire/active-job.js";
import { editFields } from "../wire/edit.js";
import { tryDecode, type Decoded, type Payload } from "../wire/payload.js";

const FAILURE_FIELDS = ["error_class", "error_message", "error_backtrace", "failed_at", "retried_at", "retry_count"];

/** Moves the jobs to where Ruby would have handed them back, and gives their classes. */
export async function reclaim({ client, registry }: Worker, queues: readonly string[]): Promise<string[]> {
  const names: string[] = [];
  for (const set of [sidekiq.retry, sidekiq.dead]) {
    const moves = (await readNameErrors(client.connection, set, registry.names)).flatMap((entry) => {
      const decoded = tryDecode(entry);
      if (decoded instanceof Error) return [];
      const { job } = decoded;
      if (!queues.includes(job.queue) || !rubyLacked(job) || (set === sidekiq.dead && !isSpent(job))) return [];
      names.push(nameOf(job));
      return { entry, move: toQueue(handedBack(job.queue), withoutLastFailure(decoded)) };
    });
    if (moves.length > 0) await moveEntries(client.connection, set, moves.toReversed());
  }
  return names;
}

function nameOf(job: Payload): string {
  return wrappedName(job) ?? job.class;
}

/** Ruby used up its last attempt. Any other dead job was killed by somebody, and stays so. */
function isSpent({ retry, retry_count: count }: Payload): boolean {
  return typeof retry === "number" && Number(count) >= retry;
}

/** The missing constant is the class itself or a module around it, and not one that Ruby code of that name used. */
export function rubyLacked(job: Payload): boolean {
  const [name, message] = [nameOf(job), String(job.error_message).split("\n")[0]!];
  if (job.error_class === MISSING_CLASS_ERRORS[1]) return message.includes(`\`${name}\``);
  if (job.error_class !== MISSING_CLASS_ERRORS[0]) return false;
  const [, missing, invalid] =
    /^(?:uninitialized constant (?:Object::)?(.+)|wrong constant name (.+))/.exec(message) ?? [];
  if (missing !== undefined) return `${name}::`.startsWith(`${missing}::`);
  return invalid !== undefined && `::${name}::`.includes(`::${invalid}::`);
}

function withoutLastFailure({ job, text }: Decoded): string {
  const count = Number(job.retry_count);
  return editFields(
    text,
    count > 0
      ? { retry_count: String(count - 1) }
      : Object.fromEntries(FAILURE_FIELDS.map((field) => [field, undefined])),
  );
}
