import { once } from "node:events";
import { createServer, type Server } from "node:http";
import { Compilation } from "./pages.js";
import type { Subject } from "./subject.js";

export interface Listen {
  readonly port: number;
  readonly host: string | undefined;
}

interface Reply {
  readonly status: number;
  readonly type?: string;
  readonly body: string;
}

/** Serves `/live`, `/ready` and the plugins' pages, for the workers that `subjects` gives at the time. */
export async function serveProbes(listen: Listen, subjects: () => readonly Subject[]): Promise<Server> {
  const compilations = new Map<string, Compilation>();

  async function page(path: string): Promise<Reply> {
    const compilation = compilations.get(path) ?? new Compilation(path);
    const rendered = await compilation.render(subjects());
    if (!rendered) return { status: 404, body: "Not found. Try /live or /ready.\n" };
    compilations.set(path, compilation);
    return { status: 200, ...rendered };
  }

  function reply(method: string | undefined, path: string): Reply | Promise<Reply> {
    if (method !== "GET" && method !== "HEAD") return { status: 405, body: "Use GET.\n" };
    if (path === "/live" || path === "/") return judge(subjects(), "live");
    if (path === "/ready") return judge(subjects(), "ready");
    if (!path.startsWith("/")) return { status: 400, body: "Ask for a path.\n" };
    return page(path).catch((error: Error) => ({ status: 503, body: `${error.message}.\n` }));
  }

  const server = createServer(async ({ method, url = "" }, response) => {
    const { status, type = "text/plain; charset=utf-8", body } = await reply(method, url.split("?")[0]!);
    response.writeHead(status, { "content-type": type, "cache-control": "no-store" }).end(body);
  });
  try {
    await once(server.listen(listen), "listening");
  } catch (error) {
    const problem = `Cannot open the health port: ${(error as Error).message}. Choose another port or address.`;
    throw Object.assign(new Error(problem), { name: "UsageError" });
  }
  return server;
}

/** One worker that needs a restart is reason for one, and one that takes jobs is enough to be ready. */
async function judge(subjects: readonly Subject[], question: "live" | "ready"): Promise<Reply> {
  const workers = await Promise.all(subjects.map((subject) => subject.verdict()));
  const health = { live: workers.every(({ live }) => live), ready: workers.some(({ ready }) => ready), workers };
  return { status: health[question] ? 200 : 503, type: "application/json", body: `${JSON.stringify(health)}\n` };
}
