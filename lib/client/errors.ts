import type { RedisError } from "../redis/errors.js";
import type { Jid } from "../wire/values.js";

/** Redis did not confirm a push. We never send it again on our own. */
export class PushError extends Error {
  override name = "PushError";
  readonly jid: Jid;

  constructor(
    job: { class: string; jid: Jid },
    cause: RedisError,
    /** False when the job is surely not in Redis. */
    readonly mayHaveBeenPushed: boolean,
  ) {
    super(
      `${job.class} ${mayHaveBeenPushed ? "may or may not have been pushed" : "was not pushed"}. ${cause.message}`,
      { cause },
    );
    this.jid = job.jid;
  }
}

/** A bulk push failed after some of its jobs had gone out. */
export class BulkPushError extends Error {
  override name = "BulkPushError";

  constructor(
    cause: Error,
    /** For each row that was tried, in order: its jid, null if it was stopped, or its error. Later rows were not pushed. */
    readonly rows: readonly (Jid | null | Error)[],
    total: number,
  ) {
    const pushed = rows.filter((row) => typeof row === "string").length;
    super(`${pushed} of ${total} jobs were pushed before this, and the error's rows say which: ${cause.message}`, {
      cause,
    });
  }
}
