import { inspect, types } from "node:util";

export interface ErrorSummary {
  readonly name: string;
  readonly message: string;
  readonly stack: string;
}

const UNREADABLE = "Something was thrown that throws when it is read";

/** Also one from another realm, where `instanceof` fails. */
export function isError(value: unknown): value is Error {
  return types.isNativeError(value) || value instanceof Error;
}

/** JavaScript can throw anything. This gives an Error whose name and message are safe to read. */
export function toError(thrown: unknown): Error {
  try {
    if (!isError(thrown)) {
      return new Error(
        typeof thrown === "string" ? thrown : `Something other than an Error was thrown: ${inspect(thrown)}`,
      );
    }
    const { name, message } = readHeading(thrown);
    // A proxy can throw at any touch, so it goes no further than here.
    return types.isProxy(thrown) ? Object.assign(new Error(message), { name, stack: thrown.stack }) : thrown;
  } catch {
    return new Error(UNREADABLE);
  }
}

/** It never throws. Putting a stack into words costs more than the rest of a failure, so that waits until it is read. */
export function summarize(error: Error): ErrorSummary {
  const { name, message } = orElse(() => readHeading(error), { name: "Error", message: UNREADABLE });
  return {
    name,
    message,
    get stack() {
      return orElse(() => (typeof error.stack === "string" ? error.stack : ""), "");
    },
  };
}

function readHeading(error: Error): { name: string; message: string } {
  // A subclass that sets no name inherits "Error", and its constructor says more.
  const name: unknown = error.name === "Error" ? error.constructor?.name : error.name;
  const message: unknown = error.message;
  return {
    name: typeof name === "string" && name !== "" ? name : "Error",
    message: typeof message === "string" ? message : inspect(message),
  };
}

function orElse<T>(read: () => T, fallback: T): T {
  try {
    return read();
  } catch {
    return fallback;
  }
}
