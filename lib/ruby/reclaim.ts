/**
 * An idle Ruby thread gets each new job of its queues before a Node worker can. Unless the Ruby file tells it of the
 * class, it fails the job with a NameError, and would do the same at every retry. So Node takes such retries back.
 */

import type { Worker } from "../job/feature.js";
import { sidekiq } from "../redis/keys.js";
import { moveEntries } from "../redis/move-entries.js";
import { toQueue } from "../redis/moves.js";
import { handedBack } from "../redis/ruby/keys.js";
import { readNameErrors } from "../redis/ruby/misdelivered.js";
import { tryDecode } from "../server/settlement.js";
import { wrappedName } from "../wire/active-job.js";
import { editFields } from "../wire/edit.js";
import type { Decoded, Payload } from "../wire/payload.js";

const FAILURE_FIELDS = ["error_class", "error_message", "error_backtrace", "failed_at", "retried_at", "retry_count"];

/** Moves the jobs to where Ruby would have handed them back, and gives their classes. */
export async function reclaim({ client, registry }: Worker, queues: readonly string[]): Promise<string[]> {
  const found = (await readNameErrors(client.connection, registry.names)).flatMap((entry) => {
    const decoded = tryDecode(entry);
    if (decoded instanceof Error || !queues.includes(decoded.job.queue) || !rubyLacked(decoded.job)) return [];
    return [
      { name: nameOf(decoded.job), entry, move: toQueue(handedBack(decoded.job.queue), withoutLastFailure(decoded)) },
    ];
  });
  if (found.length > 0) await moveEntries(client.connection, sidekiq.retry, found.toReversed());
  return found.map(({ name }) => name);
}

function nameOf(job: Payload): string {
  return wrappedName(job) ?? job.class;
}

/** The missing constant is the class itself or a module around it, and not one that Ruby code of that name used. */
export function rubyLacked(job: Payload): boolean {
  const constant = /^(?:uninitialized constant|wrong constant name) (?:Object::)?(.+)/.exec(
    String(job.error_message),
  )?.[1];
  return job.error_class === "NameError" && constant !== undefined && `::${nameOf(job)}::`.includes(`::${constant}::`);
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
