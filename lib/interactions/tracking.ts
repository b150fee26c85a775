/** The worker's side: a job carries its interaction on, and its task follows its outcomes. */

import { currentClient } from "../client/client.js";
import { underWay } from "../client/enqueue.js";
import type { Feature, Worker } from "../job/feature.js";
import type { Outcome } from "../job/outcome.js";
import type { Run } from "../job/run.js";
import { finishTasks, rescheduleTask, updateTasks } from "../redis/interactions/tasks.js";
import type { Payload } from "../wire/payload.js";
import { encodeProgress } from "./encoding.js";
import { interactionOf, keysOf, markOf, type Mark } from "./mark.js";
import { report } from "./reports.js";
import { settings } from "./settings.js";
import { NO_PROGRESS, originOf, progressOf, STATE_AFTER } from "./task.js";
import { Trail } from "./trail.js";
import type { Interaction } from "./types.js";

/** Most jobs end sooner than anyone could look, so "running" is written only for those that are found running. */
const LOOK_EVERY_MS = 500;

class InheritedTrail extends Trail {
  #current: Interaction | undefined;

  constructor(
    readonly mark: Mark,
    private readonly requestId: unknown,
  ) {
    super();
  }

  get current(): Interaction {
    return (this.#current ??= interactionOf(this.mark, this.requestId));
  }
}

/** Puts a run beneath the interaction that its payload names, if it names one. */
export function resumeInteraction(run: Run): undefined {
  const mark = markOf(run.payload);
  if (mark) run.scope = new InheritedTrail(mark, run.payload.request_id).enter(run.scope);
}

export const interactions: Feature = {
  effects(job, outcome, run) {
    const mark = markOf(job);
    if (!mark) return undefined;
    if (settings.store) {
      reportRun(mark, job, outcome, run);
      return undefined;
    }
    const progress = encodeProgress(progressOf(job, outcome, run));
    return keysOf(mark).map((key) =>
      outcome.kind === "done"
        ? finishTasks(key, progress, job.jid)
        : updateTasks(key, STATE_AFTER[outcome.kind], progress, job.jid),
    );
  },

  rescheduled(job, _from, to) {
    const mark = settings.store ? undefined : markOf(job);
    return mark && keysOf(mark).map((key) => rescheduleTask(key, job.jid, String(Math.max(0, Math.round(to)))));
  },

  start(worker) {
    const reported = new WeakSet<Run>();
    worker.every("recording running tasks", LOOK_EVERY_MS, async () => reportRunning(worker, reported));
    // The last reports to a user's own store must not be cut off by the process's exit.
    return {
      admit: resumeInteraction,
      async stop() {
        if (settings.store) await Promise.allSettled(underWay);
      },
    };
  },
};

function reportRunning(worker: Worker, reported: WeakSet<Run>): void {
  for (const run of worker.running()) {
    const mark = run.startedAt === undefined || reported.has(run) ? undefined : markOf(run.payload);
    if (!mark) continue;
    reported.add(run);
    reportRun(mark, run.payload, undefined, run);
  }
}

function reportRun(mark: Mark, job: Payload, outcome: Outcome | undefined, run: Run | undefined): void {
  report(run?.host.client ?? currentClient(), mark, {
    jid: job.jid,
    state: outcome ? STATE_AFTER[outcome.kind] : "running",
    ...originOf(job, Date.now()),
    ...(progressOf(job, outcome, run) ?? NO_PROGRESS),
  });
}
