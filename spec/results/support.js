import { startServer } from "ts-sidekiq/server";
import { onCleanup } from "../support/cleanup.js";

export async function work(jobs, options = {}) {
  const server = await startServer({ jobs, timeout: "1s", ...options });
  onCleanup(() => server.stop());
  return server;
}

/** A promise with its `open`. */
export function gate() {
  let open;
  const promise = new Promise((resolve) => (open = resolve));
  return Object.assign(promise, { open });
}
