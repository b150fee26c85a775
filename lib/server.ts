import { refuseBundle } from "./base/installed.js";
import { features } from "./features.js";
import { withoutScope } from "./logging/scope.js";
import { Launcher, type Server } from "./server/launcher.js";
import { resolveServerOptions, type ServerOptions } from "./server/options.js";

export type { Health } from "./server/health.js";
export type { Server, ServerOptions };

/** Runs a worker inside this process. It resolves once the worker is fetching, and listens for no process signals. */
export async function startServer(options: ServerOptions): Promise<Server> {
  refuseBundle("startServer");
  const launcher = new Launcher(resolveServerOptions(options, true), features);
  await withoutScope(() => launcher.start());
  return launcher;
}
