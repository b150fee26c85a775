import type { Feature } from "../job/feature.js";

/** Without a health port nobody can ask for metrics, so nothing is counted or loaded. */
export const prometheus: Feature = {
  async start(worker) {
    return worker.hasHealthPort ? new (await import("./metrics.js")).Metrics(worker) : undefined;
  },
};
