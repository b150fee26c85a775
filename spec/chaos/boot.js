// Loaded by every process of the run. A short deadline lets more faults fit in it.
import { configure } from "ts-sidekiq";

export function connectTo(url) {
  configure({ redis: { url, timeout: "1500ms" } });
}

if (process.env.CHAOS_JOURNAL) connectTo(process.env.REDIS_URL);
