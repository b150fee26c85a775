import type { Payload } from "./payload.js";

const PROXY = "::Async::Proxy";

/** The class that Sidekiq logs for a job: an Active Job's own, and not its wrapper. */
export function className(job: { readonly class: string; readonly wrapped?: unknown }): string {
  return typeof job.wrapped === "string" ? job.wrapped : job.class;
}

/** What a job really runs: an Active Job's own class, `Report#do_work` for a method call, or else its class. */
export function displayName(job: Readonly<Payload>): string {
  if (typeof job.display_class === "string") return job.display_class;
  if (typeof job.wrapped === "string") return job.wrapped;
  const [method] = job.args;
  return job.class.endsWith(PROXY) && typeof method === "string"
    ? `${job.class.slice(0, -PROXY.length)}#${method}`
    : job.class;
}
