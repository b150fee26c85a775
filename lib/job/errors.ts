/** The reason on a job's signal when it outlives its `timeout`, and the error that it fails with. */
export class JobTimeoutError extends Error {
  override name = "JobTimeoutError";
}

/** The reason on a job's signal when its worker must let go of it. The job runs again, with no retry counted. */
export class ShutdownError extends Error {
  override name = "ShutdownError";
}

export class UnknownJobError extends Error {
  override name = "UnknownJobError";
}

const FATAL = Symbol.for("ts-sidekiq.fatal");

/** A failure that no retry can mend. The job goes straight to the dead set. */
export class FatalJobError extends Error {
  override name = "FatalJobError";

  static {
    Object.defineProperty(this.prototype, FATAL, { value: true });
  }
}

/** Unlike `instanceof`, this also knows the errors of a second copy of this package, such as a bundled one. */
export function isFatal(error: Error): boolean {
  return FATAL in error;
}
