import type { Jid } from "../wire/values.js";

/**
 * The job is dead, and this is the error that it last threw: the same name, message, stack and causes, and its
 * fields that are text, numbers or booleans, such as `code`.
 */
export class JobFailedError extends Error {
  /** Absent when it was a workflow's step that threw. */
  readonly jid?: Jid;
  readonly [field: string]: unknown;
}

export class JobCancelledError extends Error {
  override name = "JobCancelledError";
}

/** The job was deleted through the API or the dashboard before it finished. */
export class JobDeletedError extends Error {
  override name = "JobDeletedError";
}

/** The job did not start within its `expiresIn`. */
export class JobExpiredError extends Error {
  override name = "JobExpiredError";
}

/** The job finished, but what it returned cannot be sent. The job is not run again. */
export class ResultError extends Error {
  override name = "ResultError";
}

/** Redis has no record of this jid. */
export class RunNotFoundError extends Error {
  override name = "RunNotFoundError";
}

export function notFound(jid: Jid): RunNotFoundError {
  return new RunNotFoundError(
    `There is no dispatched job ${jid}. Its result has expired, or it was not pushed with dispatch.`,
  );
}

/** The wait is over, but the job goes on. `attach` waits for it again. */
export class WaitTimeoutError extends Error {
  override name = "WaitTimeoutError";

  constructor(
    message: string,
    /** The jobs that had not ended. */
    readonly jids: readonly Jid[],
  ) {
    super(message);
  }
}

// A wait may be answered by another copy of this package, such as a worker's, and `instanceof` must know its errors.
const ERRORS = {
  JobFailedError,
  JobCancelledError,
  JobDeletedError,
  JobExpiredError,
  ResultError,
  RunNotFoundError,
  WaitTimeoutError,
};
for (const [name, Class] of Object.entries(ERRORS)) {
  const mark = Symbol.for(`ts-sidekiq.${name}`);
  Object.defineProperty(Class.prototype, mark, { value: true });
  Object.defineProperty(Class, Symbol.hasInstance, {
    value(this: unknown, value: unknown): boolean {
      return this === Class ? mark in Object(value) : Function.prototype[Symbol.hasInstance].call(this, value);
    },
  });
}
