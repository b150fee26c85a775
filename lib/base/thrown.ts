import { inspect, types } from "node:util";

export interface ErrorSummary {
  readonly name: string;
  readonly message: string;
  readonly stack: string;
}

/** JavaScript can throw anything. This gives an Error whose name, message and stack are safe to read. */
export function toError(thrown: unknown): Error {
  try {
    if (!types.isNativeError(thrown) && !(thrown instanceof Error)) {
      return new Error(
        typeof thrown === "string" ? thrown : `Something other than an Error was thrown: ${inspect(thrown)}`,
      );
    }
    summarize(thrown);
    return thrown;
  } catch {
    return new Error("Something was thrown that throws when it is read");
  }
}

export function summarize(error: Error): ErrorSummary {
  // A subclass that sets no name inherits "Error", and its constructor says more.
  const name: unknown = error.name === "Error" ? error.constructor?.name : error.name;
  const { message, stack } = error as { message: unknown; stack: unknown };
  return {
    name: typeof name === "string" && name !== "" ? name : "Error",
    message: typeof message === "string" ? message : inspect(message),
    stack: typeof stack === "string" ? stack : "",
  };
}
