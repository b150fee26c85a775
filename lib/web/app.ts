/**
 * Every page lies directly under the mount path, and names what it shows in its query. So every link is relative and
 * survives any proxy, and no name from Redis ever becomes a part of a path.
 */

import { Hono, type Context } from "hono";
import { HTTPException } from "hono/http-exception";
import { Stats } from "../api/index.js";
import { logger } from "../logging/logger.js";
import { serveAsset } from "./assets.js";
import { carryOut, noticeOf, questionFor, readForm } from "./changes/index.js";
import { authorized, browserRules, knownHost, sameOrigin, type Env } from "./guards.js";
import type { Settings } from "./options.js";
import { pages } from "./pages/index.js";
import { rawPayload } from "./pages/job.js";
import { problemView } from "./pages/problem.js";
import { layout } from "./ui/layout.js";
import { Input, Refusal, Visit, type Page } from "./visit.js";

export type App = Hono<Env>;

/** The path that the router is given for the mount path without its last slash, and for a path outside it. */
const BARE = "/-/bare";
const OUTSIDE = "/-/outside";

export function createApp(settings: Settings): App {
  const app = new Hono<Env>({ getPath: (request, options) => pathUnder(options!.env!.base, request.url) });
  const source = { client: settings.client };
  const canChange = (context: Context<Env>): boolean => !settings.readOnly && !context.get("isReadOnly");
  const queryOf = (context: Context<Env>): Input => new Input(new URL(context.req.url).searchParams);

  async function show(context: Context<Env>, name: string, page: Page): Promise<Response> {
    const visit = new Visit(name || "./", queryOf(context), source, await Stats.fetch(source), canChange(context));
    const view = await page(visit);
    if ("redirect" in view) return context.redirect(view.redirect, 303);
    return context.html(layout(view, { name: settings.name, visit, notice: noticeOf(visit.query) }), view.status);
  }

  app.use(browserRules, knownHost(settings), authorized(settings), async (context, next) => {
    context.header("cache-control", "no-store");
    await next();
  });

  app.get(BARE, (context) => {
    const { pathname, search } = new URL(context.req.url);
    return context.redirect(`.${pathname.slice(pathname.lastIndexOf("/"))}/${search}`);
  });
  app.get("/assets/:version/:name", (context) => {
    return serveAsset(context.req.param("version"), context.req.param("name")) ?? context.notFound();
  });
  for (const [name, page] of Object.entries(pages)) app.get(`/${name}`, (context) => show(context, name, page));
  app.get("/payload", (context) => rawPayload(queryOf(context), source));

  // A form that is sent to "question" gets the question that "change" would ask, and changes nothing.
  app.on("POST", ["/change", "/question"], sameOrigin, async (context) => {
    if (!canChange(context)) throw new Refusal(403, "This dashboard is read-only.");
    const form = await readForm(context.req.raw);
    const question = await questionFor(form, source);
    if (question) return show(context, "change", async () => question);
    return context.req.path === "/change"
      ? context.redirect(await carryOut(form, source), 303)
      : context.body(null, 204);
  });

  app.notFound((context) => {
    if (/^\/[^/]*$/.test(context.req.path)) throw new Refusal(404, "There is no such page.");
    return context.text("Not found. If the dashboard is mounted under a path, give that as its `path` option.", 404);
  });
  app.onError((error, context) => {
    if (error instanceof HTTPException) return error.getResponse();
    const { view, status } = problemView(error);
    if (status === 500) logger.error({ err: error }, "error in the dashboard");
    return context.html(layout(view, { name: settings.name }), status);
  });
  return app;
}

function pathUnder(base: string, url: string): string {
  const { pathname } = new URL(url);
  const root = new URL(base || "/", url).pathname.replace(/\/$/, "");
  if (pathname === root) return BARE;
  return pathname.startsWith(`${root}/`) ? pathname.slice(root.length) : OUTSIDE;
}
