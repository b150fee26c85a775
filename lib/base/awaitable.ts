export type Awaitable<T> = T | PromiseLike<T>;

/** Hot paths ask before they await, because every promise costs a trip through the async context's hooks. */
export function isThenable<T>(value: Awaitable<T>): value is PromiseLike<T> {
  return typeof (value as Partial<PromiseLike<T>> | null | undefined)?.then === "function";
}
