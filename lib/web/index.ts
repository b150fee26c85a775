import { refuseBundle } from "../base/installed.js";
import { validate } from "../base/validate.js";
import { createApp } from "./app.js";
import { mountable, type Dashboard } from "./mount.js";
import { dashboardSchema, type DashboardOptions } from "./options.js";

export type { Auth, DashboardOptions, Verdict } from "./options.js";
export type { Dashboard };

/** The dashboard, to mount in node:http, Express, Fastify or Hono. */
export function dashboard(options: DashboardOptions): Dashboard {
  refuseBundle("dashboard");
  const settings = validate(dashboardSchema, options ?? {}, "dashboard");
  return mountable(createApp(settings), settings.path);
}
