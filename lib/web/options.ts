import type { IncomingMessage } from "node:http";
import * as v from "valibot";
import type { Source } from "../api/index.js";
import type { Awaitable } from "../base/awaitable.js";
import { optionsSchema } from "../base/validate.js";
import { pushOptionEntries } from "../job/options.js";

/** Only `true` and "read-only" let a request in. A Response, such as a redirect to a login page, is sent as it is. */
export type Verdict = boolean | "read-only" | Response;

export type Auth =
  /** HTTP Basic authentication. */
  | { readonly username: string; readonly password: string }
  /** Asked of every request. `incoming` is Node's own, with whatever middleware put on it. */
  | ((request: Request, incoming: IncomingMessage | undefined) => Awaitable<Verdict>)
  /** Something in front of the dashboard already decides who reaches it. */
  | "none";

export interface DashboardOptions extends Source {
  readonly auth: Auth;
  /** Where it is mounted, such as "/jobs". Express and Fastify say so themselves. */
  readonly path?: string;
  /** Shows everything and changes nothing. */
  readonly readOnly?: boolean;
  /** The only host names that it answers to, on any port. By default, any. */
  readonly allowedHosts?: readonly string[];
  /** Shown on every page, to tell one fleet from another. */
  readonly name?: string;
}

const AUTH =
  'must be { username, password }, a function of the request, or "none" if your own code guards the dashboard';

function isAuth(value: unknown): boolean {
  if (value === "none" || typeof value === "function") return true;
  const { username, password } = Object(value) as Record<string, unknown>;
  return typeof username === "string" && /^[^:]+$/.test(username) && typeof password === "string" && password !== "";
}

export const dashboardSchema = optionsSchema({
  // With a default, a missing `auth` reaches the check, and gets its advice.
  auth: v.optional(v.custom<Auth>(isAuth, AUTH), null as never),
  path: v.optional(v.pipe(v.string(), v.regex(/^\/(?!\/)[^?#*]*$/, 'must be a path such as "/jobs"'))),
  readOnly: v.optional(v.boolean(), false),
  allowedHosts: v.optional(v.array(v.string())),
  name: v.optional(v.string()),
  client: pushOptionEntries.client,
});

export type Settings = v.InferOutput<typeof dashboardSchema>;
