import type { Push } from "../client/push.js";
import type { Outcome } from "../job/outcome.js";
import { IDENTITY_FIELDS } from "../unique/debounce.js";
import { editFields, fieldToken } from "../wire/edit.js";
import type { Jid } from "../wire/values.js";

/** Uniqueness and debouncing, in the test modes. */
export class MemoryLocks {
  readonly #locks = new Map<unknown, { holder: Push; lapsesAt: number }>();
  readonly #bursts = new Map<string, Push>();

  constructor(private readonly isCancelled: (jid: Jid) => boolean) {}

  /** The job that stands in for this push, if one does. Otherwise the push takes its lock, or begins its burst. */
  standInFor(push: Push): Push | undefined {
    const { job, lockMs, burst } = push;
    if (lockMs !== undefined) {
      const lock = this.#locks.get(job.unique_key);
      if (lock && lock.lapsesAt > Date.now() && !this.isCancelled(lock.holder.jid)) return lock.holder;
      this.#locks.set(job.unique_key, { holder: push, lapsesAt: Date.now() + lockMs });
    }
    if (!burst) return undefined;
    const first = this.#bursts.get(burst.key);
    if (first && !this.isCancelled(first.jid)) return join(first, push);
    this.#bursts.set(burst.key, push);
    return undefined;
  }

  started(push: Push): void {
    this.#endBurst(push);
    if (push.job.unique_release === "start") this.release(push);
  }

  /** The test modes do not retry, so every outcome is the last. */
  ended(push: Push, { kind }: Outcome): void {
    if (kind !== "done" || push.job.unique_release !== "expired") this.release(push);
  }

  release(push: Push): void {
    this.#endBurst(push);
    if (this.#locks.get(push.job.unique_key)?.holder === push) this.#locks.delete(push.job.unique_key);
  }

  #endBurst(push: Push): void {
    if (push.burst && this.#bursts.get(push.burst.key) === push) this.#bursts.delete(push.burst.key);
  }
}

function join(first: Push, last: Push): Push {
  const kept = first.job.result_ttl === undefined ? IDENTITY_FIELDS : [...IDENTITY_FIELDS, "result_ttl"];
  first.text = editFields(last.text, Object.fromEntries(kept.map((name) => [name, fieldToken(first.text, name)])));
  first.job.result_ttl ??= last.job.result_ttl;
  first.dueAt = last.dueAt;
  return first;
}
