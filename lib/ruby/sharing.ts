/** Serving a queue together with processes that have other jobs: Ruby's, or Node workers of another service. */

import { isDeepStrictEqual } from "node:util";
import type { Feature, Plugin, Worker } from "../job/feature.js";
import { PUT_BACK, type Outcome } from "../job/outcome.js";
import type { Run } from "../job/run.js";
import { logger } from "../logging/logger.js";
import { handedBack } from "../redis/ruby/keys.js";
import { pickerFor, type Rule } from "../redis/ruby/picker.js";
import { survey, type Survey } from "../redis/ruby/sharers.js";
import { wrappedName } from "../wire/active-job.js";
import { reclaim } from "./reclaim.js";

const SURVEY_MS = 5_000;
const RECLAIM_MS = 1_000;

/** The picker and `admit` can disagree on a payload that Redis cannot parse, and that must not spin. */
const REST_MS = 250;

export const sharedQueues: Feature = {
  async start(worker) {
    const sharing = new Sharing(worker);
    await sharing.start();
    return sharing;
  },
};

interface Doubt {
  readonly run: Run;
  readonly decide: (outcome: Outcome | undefined) => void;
}

class Sharing implements Plugin {
  /** For each queue that is fetched from through a picker. */
  readonly #rules = new Map<string, Rule>();
  readonly #warnedOf = new Set<string>();
  #doubts: Doubt[] = [];

  constructor(private readonly worker: Worker) {}

  async start(): Promise<void> {
    await this.#survey(true);
    this.worker.every("looking for who shares the queues", SURVEY_MS, () => this.#survey(false));
    this.worker.every("taking back jobs that Ruby failed", RECLAIM_MS, () => this.#reclaim());
  }

  /** A class that we lack was fetched, so either nobody has it or its owner has only just appeared. */
  admit(run: Run): Promise<Outcome | undefined> | undefined {
    if (run.definition) return undefined;
    // Jobs fetched meanwhile would go back in front of this one.
    this.worker.restQueue(run.queue, SURVEY_MS);
    return new Promise((decide) => {
      if (this.#doubts.push({ run, decide }) === 1) queueMicrotask(() => void this.#resolveDoubts());
    });
  }

  async #resolveDoubts(): Promise<void> {
    const doubts = this.#doubts;
    this.#doubts = [];
    // Failing a job that may be Ruby's is the worse mistake. The routine reports why Redis did not answer.
    const isKnown = await this.#survey(true).then(
      () => true,
      () => false,
    );
    for (const { run } of doubts) this.worker.restQueue(run.queue, 0);
    // The last to go back ends up in front.
    for (const { run, decide } of doubts.toReversed()) {
      const isForeign = !isKnown || this.#isForeign(run);
      if (isForeign) this.worker.restQueue(run.queue, REST_MS);
      decide(isForeign ? PUT_BACK : undefined);
    }
  }

  #isForeign({ queue, payload: job }: Run): boolean {
    const rule = this.#rules.get(queue);
    if (!rule) return false;
    return rule.theirs.includes(wrappedName(job) ?? job.class) || (rule.hasRuby && job.handed_back !== true);
  }

  async #survey(isUrgent: boolean): Promise<void> {
    const { worker } = this;
    const found = await survey(
      worker.client.connection,
      { queues: worker.queues, classes: worker.registry.names },
      isUrgent,
    );
    for (const queue of worker.queues) {
      const rule = ruleFor(queue, worker.registry.names, found);
      if (isDeepStrictEqual(rule, this.#rules.get(queue))) continue;
      if (rule) this.#rules.set(queue, rule);
      else this.#rules.delete(queue);
      worker.pickFrom(queue, rule && { effect: pickerFor(rule), beside: handedBack(queue) });
    }
  }

  async #reclaim(): Promise<void> {
    const queues = [...this.#rules].filter(([, { hasRuby }]) => hasRuby).map(([queue]) => queue);
    if (queues.length === 0) return;
    for (const name of await reclaim(this.worker, queues)) {
      if (this.#warnedOf.has(name)) continue;
      this.#warnedOf.add(name);
      logger.warn(
        { class: name },
        "Ruby fetched this Node job and failed it, so it was taken back. Load the file that `ts-sidekiq ruby` prints, or give the job a queue that Ruby does not serve.",
      );
    }
  }
}

/** Undefined when the whole queue is ours to take. */
function ruleFor(queue: string, classes: readonly string[], { sharers, withHandedBack }: Survey): Rule | undefined {
  const others = sharers.filter(({ queues }) => queues.includes(queue));
  const hasRuby = others.some((sharer) => sharer.classes === undefined);
  const theirs = new Set(others.flatMap((sharer) => sharer.classes ?? []));
  for (const name of classes) theirs.delete(name);
  if (!hasRuby && theirs.size === 0 && !withHandedBack.includes(queue)) return undefined;
  return { ours: classes.toSorted(), theirs: [...theirs].toSorted(), hasRuby };
}
