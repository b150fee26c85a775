import type { Awaitable } from "../base/awaitable.js";
import { currentScope, withScope } from "../logging/scope.js";
import { Transaction } from "./transaction.js";

/**
 * Holds the pushes made inside `action` until it resolves, and drops them if it throws, so that no job sees a row that
 * is not committed. It resolves with what `action` gave, once Redis has the jobs.
 */
export async function enqueueOnSuccess<T>(action: () => Awaitable<T>): Promise<T> {
  if (typeof action !== "function")
    throw new TypeError("enqueueOnSuccess takes a function, as in enqueueOnSuccess(() => db.transaction(work))");

  const scope = currentScope();
  const transaction = new Transaction(scope);
  let value: T;
  try {
    // A query builder starts its work when `then` is called, so that too must happen inside.
    value = await withScope({ ...scope, outbox: transaction.take, holder: transaction }, async () => await action());
  } catch (thrown) {
    transaction.drop(thrown);
    throw thrown;
  }
  return transaction.release(value);
}
