/** A mistake in how the command was called. Its message is all that the user needs to see. */
export class UsageError extends Error {
  override name = "UsageError";
}
