/**
 * The request id among Rails' CurrentAttributes, which Sidekiq keeps in `cattr`, and for further classes in `cattr_1`
 * and so on. Sidekiq 6 and 7 write an object. Sidekiq 8 writes pairs, with each name as an Active Job symbol.
 */
export function currentRequestId(job: Readonly<Record<string, unknown>>): string | undefined {
  for (const field in job) {
    if (!field.startsWith("cattr")) continue;
    const attributes = job[field];
    const id = Array.isArray(attributes)
      ? (attributes.find(isRequestIdPair) as unknown[] | undefined)?.[1]
      : (attributes as { request_id?: unknown } | null)?.request_id;
    if (typeof id === "string" && id !== "") return id;
  }
  return undefined;
}

function isRequestIdPair(pair: unknown): boolean {
  return Array.isArray(pair) && ((pair[0] as { value?: unknown } | null)?.value ?? pair[0]) === "request_id";
}
