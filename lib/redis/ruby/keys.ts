import { PREFIX } from "../keys.js";

/**
 * The name of the queue where Ruby leaves the Node jobs that it fetched from `queue`. It is an ordinary queue, so that
 * those jobs stay in sight in Sidekiq's Web UI.
 */
export function handedBack(queue: string): string {
  return `${PREFIX}${queue}`;
}

export const sharing = {
  /** Sorted set, with a TTL: what each kind of process serves, by when it stops being expected back. */
  sharers: `${PREFIX}sharers`,
  /** Exists for a few seconds after a worker has read the heartbeats, so that the others need not. */
  surveyed: `${PREFIX}surveyed`,
  /** Hash, with a TTL: how far from its front a queue is known to hold nothing that a rule takes. */
  sifted: (rule: string, queue: string) => `${PREFIX}sifted:${rule}:${queue}`,
} as const;
