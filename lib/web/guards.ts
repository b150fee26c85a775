/** Who gets in, and what a browser may do with what it gets. */

import type { IncomingMessage } from "node:http";
import type { MiddlewareHandler } from "hono";
import { basicAuth } from "hono/basic-auth";
import { secureHeaders } from "hono/secure-headers";
import type { Settings } from "./options.js";

export interface Env {
  Bindings: { readonly base: string; readonly incoming?: IncomingMessage };
  Variables: { isReadOnly: boolean };
}

type Guard = MiddlewareHandler<Env>;

const SELF = ["'self'"];
const NONE = ["'none'"];

export const browserRules: Guard = secureHeaders({
  contentSecurityPolicy: {
    defaultSrc: NONE,
    scriptSrc: SELF,
    styleSrc: SELF,
    imgSrc: SELF,
    connectSrc: SELF,
    formAction: SELF,
    baseUri: NONE,
    frameAncestors: NONE,
  },
  xFrameOptions: "DENY",
  // Under "no-referrer" a browser would send forms with `Origin: null`.
  referrerPolicy: "same-origin",
  // It would bind the whole host, which is the application's to decide.
  strictTransportSecurity: false,
});

/** Any web page can point a name of its own at 127.0.0.1, and only the Host header gives it away. */
export function knownHost({ allowedHosts }: Settings): Guard {
  const names = allowedHosts?.map(withoutPort);
  return async (context, next) => {
    const host = context.req.header("host") ?? new URL(context.req.url).host;
    if (!names || names.includes(withoutPort(host))) return next();
    return context.text(
      "This dashboard does not answer to that host name. Add it with allowedHosts or --allow-host.",
      403,
    );
  };
}

function withoutPort(host: string): string {
  return host.toLowerCase().replace(/:\d+$/, "");
}

export function authorized({ auth }: Settings): Guard {
  if (typeof auth === "object")
    return basicAuth({ username: auth.username, password: auth.password, realm: "ts-sidekiq" });
  return async (context, next) => {
    const verdict = auth === "none" || (await auth(context.req.raw, context.env.incoming));
    // Copied, because a redirect's headers cannot be added to.
    if (verdict instanceof Response) return new Response(verdict.body, verdict);
    if (verdict !== true && verdict !== "read-only") return context.text("Forbidden", 403);
    context.set("isReadOnly", verdict === "read-only");
    return next();
  };
}

/**
 * Browsers send Sec-Fetch-Site over HTTPS and to localhost, and it is right behind any proxy. Elsewhere, Origin must
 * name this host. Its scheme is not compared, since behind a TLS proxy the request arrives as plain HTTP.
 */
export const sameOrigin: Guard = async (context, next) => {
  const header = (name: string): string | undefined => context.req.header(name);
  const hosts = [header("host") ?? new URL(context.req.url).host, header("x-forwarded-host")?.split(",")[0]?.trim()];
  const origin = URL.parse(header("origin") ?? "")?.host;
  const site = header("sec-fetch-site");
  if (site === undefined ? origin && hosts.includes(origin) : site === "same-origin") return next();
  return context.text(
    "Changes must come from the dashboard's own pages. Behind a proxy, pass on Host or X-Forwarded-Host.",
    403,
  );
};
