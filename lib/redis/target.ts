import type { Settings } from "./settings.js";

/** Where the settings point, without any secret. */
export function describeTarget({ address, sentinel }: Pick<Settings, "address" | "sentinel">): string {
  if (sentinel) return `Sentinel primary "${sentinel.name}"`;
  return "path" in address ? address.path : `${address.host}:${address.port}`;
}
