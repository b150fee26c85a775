/** Makes the jobs that are pushed beneath an interaction its tasks. */

import type { Client } from "../client/client.js";
import type { Push, PushHook, PushWitness } from "../client/push.js";
import type { Scope } from "../logging/scope.js";
import type { Effect } from "../redis/effects.js";
import { addTasks } from "../redis/interactions/tasks.js";
import { displayName } from "../wire/display.js";
import type { Jid } from "../wire/values.js";
import { encodeOrigin } from "./encoding.js";
import { keysOf, markOf, type Mark } from "./mark.js";
import { report } from "./reports.js";
import { settings } from "./settings.js";
import { NO_PROGRESS, originOf, stateAtPush } from "./task.js";
import type { Interaction } from "./types.js";

declare module "../logging/scope.js" {
  interface Scope {
    readonly interaction?: Trail;
    /** The same as `interaction`, unless that one is unrecorded. */
    readonly trail?: Trail;
  }
}

export abstract class Trail implements PushWitness {
  abstract readonly current: Interaction;
  abstract readonly mark: Mark;

  /** Brings `current` and `mark` up to date. */
  refresh?(): void;

  /** A job is about to be pushed to this client. */
  prepare?(client: Client): void;

  readonly #hook: PushHook = (push) => {
    const { job } = push;
    // The field is someone else's.
    if (job.interaction !== undefined && !markOf(job)) return;
    this.prepare?.(push.client);
    const { id } = this.current;
    job.interaction = job.request_id === id ? this.mark : { ...this.mark, id };
    push.witness = this;
  };

  /** The scope in which this trail has taken the place of any other. */
  enter(scope: Scope): Scope {
    const { pushHooks = [], trail } = scope;
    const others = trail ? pushHooks.filter((hook) => hook !== trail.#hook) : pushHooks;
    // A spread that adds fields would cost more than all the rest of a quick job.
    return Object.assign({}, scope, { interaction: this, trail: this, pushHooks: [...others, this.#hook] });
  }

  /** The jobs of a loop or a bulk differ only in their jids, and share one write. */
  effectsFor(pushes: readonly Push[]): Effect[] {
    if (settings.store) return [];
    const now = Date.now();
    const runs: { first: Push; jids: string[] }[] = [];
    for (const push of pushes) {
      const run = runs.at(-1);
      if (run && isAlike(run.first, push)) run.jids.push(push.jid);
      else runs.push({ first: push, jids: [push.jid] });
    }
    return runs.flatMap(({ first, jids }) => {
      const origin = originOf(first.job, now, first.dueAt);
      const shared = [origin.parentJid ?? "", stateAtPush(first), encodeOrigin(origin)] as const;
      return keysOf(this.mark).map((key) => addTasks(key, ...shared, ...jids));
    });
  }

  /** Another store cannot commit with the push, so it hears of the task once Redis has taken that. */
  sent(push: Push, answer: Promise<Jid | null>): void {
    if (!settings.store) return;
    const now = Date.now();
    const task = { jid: push.jid, state: stateAtPush(push), ...originOf(push.job, now, push.dueAt), ...NO_PROGRESS };
    answer.then(
      (jid) => jid !== null && report(push.client, this.mark, task, now),
      () => {},
    );
  }
}

function isAlike(one: Push, other: Push): boolean {
  return (
    !settings.taskDetails &&
    one.dueAt === other.dueAt &&
    one.job.queue === other.job.queue &&
    one.job.parent_jid === other.job.parent_jid &&
    displayName(one.job) === displayName(other.job)
  );
}
