/** Payload fields of other gems and of Sidekiq's paid editions, whose work is done by Ruby middleware that Node lacks. */

import type { Feature } from "../job/feature.js";
import type { Run } from "../job/run.js";
import { log } from "../logging/logger.js";

const CONSEQUENCES = {
  lock_digest: "sidekiq-unique-jobs' lock is neither taken nor released, so it stays until it expires or is reaped",
  unique_for: "Sidekiq Enterprise's unique lock is not released, so it stays until it expires",
  bid: "the Sidekiq Pro batch is not told that this job ended, so its callbacks never fire",
};

export class EncryptedJobError extends Error {
  override name = "EncryptedJobError";
}

export const unhonoured: Feature = {
  start() {
    const warned = new Set<string>();

    function warnOnce(run: Run): void {
      const name = String(run.scope.labels?.class);
      for (const [field, consequence] of Object.entries(CONSEQUENCES)) {
        if (!run.payload[field] || warned.has(`${field} ${name}`)) continue;
        warned.add(`${field} ${name}`);
        log(run.scope, "warn", { field }, `${name} has "${field}", which Node does not honour: ${consequence}`);
      }
    }

    return {
      admit(run) {
        const job = run.payload;
        // An ordinary failure, so that a Ruby worker on the same queue can take the retry.
        if (job.encrypt) {
          throw new EncryptedJobError(
            `${job.class} has "encrypt": its last argument was encrypted by Sidekiq Enterprise, and Node cannot read it. ` +
              "Run it in Ruby, or pass an id in place of the secret.",
          );
        }
        // Only classes that run here are remembered, which bounds the set.
        if ((job.lock_digest || job.unique_for || job.bid) && run.definition) warnOnce(run);
        return undefined;
      },
    };
  },
};
