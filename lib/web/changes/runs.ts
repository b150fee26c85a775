import { CronSchedules, Iterations, Runs, ScheduleUnavailableError, Workflows } from "../../api/index.js";
import { Refusal } from "../visit.js";
import type { Change } from "./change.js";

export const runChanges: Record<string, Change> = {
  resume: {
    async run(form, source) {
      if (await new Workflows(source).resume(form.required("jid"))) return true;
      throw new Refusal(
        409,
        "This workflow is not in the dead set. It has been resumed already, or was deleted from there.",
      );
    },
    did: () => "Resumed. The steps that had finished will not run again.",
  },
  cancel: {
    ask: () => ({
      title: "Cancel this job?",
      detail:
        "If it is waiting it never starts, and if it is running its signal aborts. A workflow's children are cancelled too.",
      verb: "Cancel the job",
    }),
    run: (form, source) => new Runs(source).cancel(form.required("jid")),
    did: () => "Cancelled.",
  },
  "cancel-iteration": {
    ask: () => ({
      title: "Cancel this job?",
      detail: "It stops between two items, and the rest are never done.",
      verb: "Cancel the job",
    }),
    run: (form, source) => new Iterations(source).cancel(form.required("jid")).then(() => true),
    did: () => "Cancelled. It stops within a few seconds.",
  },
  "run-now": {
    async run(form, source) {
      const jid = await new CronSchedules(source).runNow(form.required("schedule")).catch((error: unknown) => {
        throw error instanceof ScheduleUnavailableError ? new Refusal(409, error.message) : error;
      });
      if (jid === null) throw new Refusal(409, "Nothing was enqueued: uniqueness or middleware stopped the job.");
      return true;
    },
    did: () => "Enqueued its job.",
  },
};
