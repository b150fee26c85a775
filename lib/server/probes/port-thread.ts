/** Serves the health port of a worker that has no supervisor. */

import { parentPort, workerData } from "node:worker_threads";
import { serveProbes, type Listen } from "./http.js";
import { Subject } from "./subject.js";

const port = parentPort!;
const worker = new Subject(
  { send: (message) => port.postMessage(message), listen: (hear) => port.on("message", hear) },
  process.pid,
);
await serveProbes(workerData as Listen, () => [worker]);
port.postMessage("listening");
