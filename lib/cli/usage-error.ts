import { toError } from "../base/thrown.js";

/** A mistake in how the command was called. Its message is all that the user needs to see. */
export class UsageError extends Error {
  override name = "UsageError";

  /** For a step of ours that can fail only by the user's settings, so that no stack is shown. */
  static around<T>(step: () => T): T {
    try {
      return step();
    } catch (thrown) {
      throw new UsageError(toError(thrown).message);
    }
  }
}
