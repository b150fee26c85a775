import { ProcessSet, Queue, type Process, type Source } from "../../api/index.js";
import { plural } from "../../base/humanize.js";
import type { Input } from "../visit.js";
import { countChanged, type Change } from "./change.js";

const queueIn = (form: Input, source: Source): Queue => new Queue(form.required("queue"), source);

/** `process` is an identity, or "all". */
async function processesIn(form: Input, source: Source): Promise<Process[]> {
  const wanted = form.required("process");
  const all = await new ProcessSet(source).all();
  return all.filter(({ identity, takesSignals }) => takesSignals && (wanted === "all" || wanted === identity));
}

function signalling(method: "quiet" | "stop", verb: string, detail: string): Change {
  return {
    ask(form) {
      const wanted = form.required("process");
      return { title: `${verb} ${wanted === "all" ? "every process" : wanted}?`, detail, verb };
    },
    run: async (form, source) =>
      countChanged(await processesIn(form, source), (process) => process[method]().then(() => true)),
    did: (count) => `Asked ${plural(count, "process", "processes")} to ${method}. That can take ten seconds.`,
  };
}

export const fleetChanges: Record<string, Change> = {
  pause: {
    run: (form, source) => queueIn(form, source).pause(),
    did: () => "Paused. Node workers take no more of its jobs. Ruby workers ignore a pause.",
  },
  unpause: {
    run: (form, source) => queueIn(form, source).unpause(),
    did: () => "The queue is running again.",
  },
  clear: {
    async ask(form, source) {
      const { name, size, waiting } = await queueIn(form, source).summary();
      const detail = `This deletes every job in it (${plural(size + waiting, "job")} now). They cannot be brought back.`;
      return { title: `Clear the queue ${name}?`, detail, verb: "Clear" };
    },
    run: (form, source) => queueIn(form, source).clear(),
    did: (count) => `Deleted ${plural(count, "job")}.`,
  },
  quiet: signalling(
    "quiet",
    "Quiet",
    "A quiet process finishes its jobs and takes no more. Only a restart undoes that.",
  ),
  stop: signalling(
    "stop",
    "Stop",
    "It waits for running jobs up to its shutdown timeout, puts the rest back, and exits.",
  ),
};
