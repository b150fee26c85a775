import { PREFIX } from "../keys.js";

/**
 * The name of the queue where Ruby leaves the Node jobs that it fetched from `queue`. It is an ordinary queue, so that
 * those jobs stay in sight in Sidekiq's Web UI.
 */
export function handedBack(queue: string): string {
  return `${PREFIX}${queue}`;
}
