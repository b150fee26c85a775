import { isThenable } from "../base/awaitable.js";
import { argumentsOf } from "../client/enqueue.js";
import type { Push } from "../client/push.js";
import type { Definition } from "../job/definition.js";
import { canonicalJson, digestOf } from "../wire/canonical.js";
import { encodeJson } from "../wire/encode.js";
import type { JsonValue } from "../wire/values.js";

/** From a job's arguments. Pushes of one job with equal keys count as the same, whatever their queue. */
// oxlint-disable-next-line typescript/no-explicit-any
export type KeyFunction = (...args: any[]) => JsonValue | bigint;

/** What two pushes share when they count as the same: class, queue and arguments, or class and key. */
export function keyOf({ job, template, callArgs }: Push, key: KeyFunction | undefined): string {
  const { name, whole } = template.origin as Definition;
  const args = argumentsOf(callArgs);
  if (!key) {
    // Whatever cannot be sent is refused in the usual words, before anything walks it without a limit.
    if (args.some((arg) => typeof arg === "object")) encodeJson({ args }, `Cannot enqueue ${name}`);
    return digestOf(canonicalJson([name, job.queue, args]));
  }

  const method = whole && args.shift();
  const envelope = template.fields.wrapped === undefined ? undefined : (args[0] as { arguments: unknown[] });
  const value = key(...(envelope?.arguments ?? args));
  if (value === undefined || isThenable<unknown>(value)) {
    throw new TypeError(
      `Cannot enqueue ${name}: its key function must return a string, a number or other JSON, and cannot be async`,
    );
  }
  encodeJson({ key: value }, `Cannot enqueue ${name}`);
  return digestOf(canonicalJson({ name, method, key: value }));
}
