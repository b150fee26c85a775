import type { PushError } from "../client/errors.js";

/** A wait, inside `enqueueOnSuccess`, for a job that it holds. The job cannot start before the wait has ended. */
export class HeldJobError extends Error {
  override name = "HeldJobError";
}

/** The job was never pushed, because the function given to `enqueueOnSuccess` threw. That error is the cause. */
export class JobDroppedError extends Error {
  override name = "JobDroppedError";
}

/** The function given to `enqueueOnSuccess` succeeded, and then Redis did not confirm all of its jobs. */
export class ReleaseError<T = unknown> extends Error {
  override name = "ReleaseError";

  constructor(
    /** One for each job that was not confirmed, in order. */
    readonly errors: readonly PushError[],
    total: number,
    /** What the function gave. */
    readonly value: T,
    /** Pushes those jobs again, and gives the value. One that `mayHaveBeenPushed` can then run twice. */
    readonly retry: () => Promise<T>,
  ) {
    super(
      `The function given to enqueueOnSuccess succeeded, but Redis did not confirm ${errors.length} of its ${total} ` +
        `jobs. Call retry() on this error to push them again. ${errors[0]?.message}`,
      { cause: errors[0] },
    );
  }
}
