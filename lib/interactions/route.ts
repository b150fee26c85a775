import type { IncomingMessage } from "node:http";

/** What Express adds to a request. */
interface Routed {
  originalUrl?: string;
  route?: { path?: unknown };
}

const WORD = /^[a-z][a-z_.-]{0,30}\d?$/;

/**
 * A request's path without what is particular to it, so that requests can be grouped and no token is recorded.
 * Express knows the end of the route. Elsewhere any part that is not a plain word stands as ":id".
 */
export function routeOf(request: IncomingMessage & Routed): string {
  const path = partsOf((request.originalUrl ?? request.url ?? "").split(/[?#]/, 1)[0]!);
  const pattern = request.route?.path;
  const known = typeof pattern === "string" && !/[*{?(]/.test(pattern) ? partsOf(pattern) : [];
  const guessed = path
    .slice(0, Math.max(0, path.length - known.length))
    .map((part) => (WORD.test(part) ? part : ":id"));
  return `/${[...guessed, ...known].join("/")}`;
}

function partsOf(path: string): string[] {
  return path.split("/").filter((part) => part !== "");
}
