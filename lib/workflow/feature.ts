import { gather } from "../base/gather.js";
import type { Feature } from "../job/feature.js";
import { isFinal } from "../job/outcome.js";
import type { Run } from "../job/run.js";
import { RESUMABLE_SECONDS } from "../redis/results/keys.js";
import { openJournals } from "../redis/workflow/journal.js";
import { closeJournal } from "../redis/workflow/leave.js";
import { resultTtlOf } from "../results/mark.js";
import type { Jid } from "../wire/values.js";
import { forgetting } from "./failures.js";
import { Journal } from "./journal.js";
import { Stay } from "./stay.js";
import { stays } from "./workflow.js";

export const workflows: Feature = {
  effects(job, outcome, run) {
    // A worker that lacks the class cannot tell, and neither can whoever moves a job by hand.
    if (run?.definition && !run.definition.isWorkflow) return undefined;
    const ttl = resultTtlOf(job, run);
    if (ttl === undefined) return undefined;
    const effects = (run && stays.get(run)?.effects(outcome)) ?? [];
    if (!isFinal(outcome)) return effects;
    if (outcome.kind !== "dead") return [...effects, closeJournal(job.jid, String(ttl), "", "")];
    const kept = String(Math.max(ttl, RESUMABLE_SECONDS));
    return [...effects, closeJournal(job.jid, kept, outcome.text, run?.queue ?? job.queue)];
  },

  start({ client: { connection }, registry }) {
    if (!registry.definitions.some(({ isWorkflow }) => isWorkflow)) return undefined;
    const open = gather((runs: [Jid, string][]) => openJournals(connection, runs));

    async function prepare(run: Run): Promise<undefined> {
      const journal = new Journal(connection, run.jid);
      const isNew = await open([run.jid, run.payload.class]);
      if (!isNew) await journal.load();
      const writes = forgetting(journal);
      if (writes.length > 0) await journal.load(writes);
      stays.set(run, new Stay(run, journal));
    }

    return {
      admit: (run) => (run.definition?.isWorkflow ? prepare(run) : undefined),
      ended: (run) => (run.definition?.isWorkflow ? stays.get(run)?.ended() : undefined),
    };
  },
};
