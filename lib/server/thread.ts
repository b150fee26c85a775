import { Worker as Thread } from "node:worker_threads";

/** Starts one of our own threads. They need none of the application's preloaded modules, and almost no heap. */
export function startThread(file: URL, workerData: unknown): Thread {
  return new Thread(file, {
    workerData,
    execArgv: [],
    env: { ...process.env, NODE_OPTIONS: "" },
    resourceLimits: { maxYoungGenerationSizeMb: 2 },
  });
}
