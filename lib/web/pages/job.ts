import { SortedEntry, type Iteration, type JobRecord, type Source } from "../../api/index.js";
import { clip, formatCount, plural } from "../../base/humanize.js";
import { entryFields, placeFields, placeHref, SETS, type Entry } from "../places.js";
import { button, changeForm } from "../ui/forms.js";
import { code, href, html, link, type Content, type Html } from "../ui/html.js";
import { iterationMeter, jidLink, queueLink, stateOf } from "../ui/jobs.js";
import { jsonBlock, textBlock } from "../ui/json.js";
import { badge, card, empty, facts, note, span, tags, when } from "../ui/parts.js";
import { errorCard, outcomeCard } from "../ui/values.js";
import { Refusal, type Input, type Page, type View, type Visit } from "../visit.js";
import { locate, type Whereabouts } from "../whereabouts.js";
import { searchExtent } from "./search.js";
import { moveButtons } from "./sets.js";

export const job: Page = async (visit) => {
  const found = await locate(visit.query, visit.source);
  const { jid, entry, work, run, task, workflow, iteration } = found;
  const record = entry ?? work?.job;
  if (!record && !run && !task && !iteration) return goneView(found);

  const state = entry && run?.state !== "cancelled" ? stateOf(entry) : (run?.state ?? task?.state ?? "running");
  const failure =
    (record && failureCard(record)) || (task?.error && !run?.error && errorCard(task.error.name, task.error.message));
  const outcome = run && !(failure && run.state === "failed") && outcomeCard(run);
  return {
    title: record?.displayClass ?? task?.name ?? workflow?.name ?? run?.name ?? "Job",
    section: entry instanceof SortedEntry ? SETS[entry.parent.name].page : entry ? "queues" : work && "busy",
    lead: html`${badge(state)} ${jid && code(jid)} ${tags(record?.tags ?? [])}`,
    tools: html`${entry && entryButtons(visit, entry)} ${cancelButton(visit, found)}`,
    body: html`<div class="with-aside">
      <div class="stack">
        ${failure} ${outcome} ${iteration && iterationCard(iteration)} ${payloadCards(record, entry)}
      </div>
      <div class="stack">${card("Details", details(found, record))} ${entry && rescheduleCard(visit, entry)}</div>
    </div>`,
  };
};

function goneView({ jid, search }: Whereabouts): View {
  const gone = empty(
    "search",
    "This job is in no queue or set",
    "It has finished or been deleted, or has only just started.",
  );
  return { title: "Job not found", status: 404, body: card(undefined, [search && searchExtent(search, jid!), gone]) };
}

export async function rawPayload(query: Input, source: Source): Promise<Response> {
  const { entry } = await locate(query, source);
  if (!entry) throw new Refusal(404, "That job is no longer there.");
  const headers = {
    "content-type": "application/octet-stream",
    "content-disposition": 'attachment; filename="job.json"',
  };
  return new Response(new Uint8Array(entry.bytes), { headers: { ...headers, "cache-control": "no-store" } });
}

function entryButtons(visit: Visit, entry: Entry): Content {
  const buttons = entry instanceof SortedEntry ? moveButtons(entry.parent.name) : button("delete", "Delete", "danger");
  return changeForm(visit, { ...placeFields(entry.parent), id: entry.id, back: placeHref(entry.parent) }, buttons);
}

function cancelButton(visit: Visit, { jid, run, iteration }: Whereabouts): Content {
  const isOpen = run ? !["done", "failed", "cancelled"].includes(run.state) : iteration && !iteration.cancelledAt;
  return isOpen && changeForm(visit, { jid }, button(run ? "cancel" : "cancel-iteration", "Cancel", "danger"));
}

function rescheduleCard(visit: Visit, entry: Entry): Content {
  if (!visit.canChange || !(entry instanceof SortedEntry) || entry.parent.name === "dead") return false;
  const pattern = String.raw` *\d+(\.\d+)?(ms|s|m|h|d) *`;
  const field = html`<label
    >Run in <input name="in" placeholder="30m, 2h, 7d" pattern="${pattern}" size="10" required
  /></label>`;
  return card(
    "Reschedule",
    changeForm(visit, { set: entry.parent.name, id: entry.id }, [field, button("reschedule", "Reschedule")]),
  );
}

function failureCard({ errorClass, errorMessage, errorBacktrace }: JobRecord): Html | false {
  if (errorClass === undefined && errorMessage === undefined) return false;
  const backtrace =
    errorBacktrace.length > 0
      ? textBlock(errorBacktrace.join("\n"))
      : note(html`Give the job the option ${code("backtrace: true")} to keep a backtrace.`);
  return errorCard(errorClass ?? "Error", errorMessage, backtrace);
}

function iterationCard(iteration: Iteration): Html {
  const { executions, runtime, cursor, cancelledAt } = iteration;
  return card("Iteration", [
    iterationMeter(iteration),
    facts({
      Cursor: cursor !== undefined && code(cursor, 1_000),
      "Has run": html`${span(runtime * 1000)} in ${plural(executions, "run")}`,
      Cancelled: cancelledAt && when(cancelledAt),
    }),
  ]);
}

function payloadCards(record: JobRecord | undefined, entry: Entry | undefined): Content {
  if (!record)
    return card(
      "Payload",
      note("A payload is shown only while its job is in a queue or a set, or has been running for some seconds."),
    );
  const download = entry && link(href("payload", entryFields(entry)), "Download");
  if (record.isReadable)
    return [card("Arguments", jsonBlock(record.displayArgsJson)), card("Payload", jsonBlock(record.value), download)];
  const why = note('No worker can run this: a job is a JSON object with a "class" name and an "args" array.');
  return card("Payload", [why, textBlock(record.value)], download);
}

function details(
  { jid, entry, work, run, task, interaction, workflow }: Whereabouts,
  record: JobRecord | undefined,
): Html {
  const {
    klass,
    displayClass,
    retryCount = -1,
    requestId = interaction?.id,
    parentJid = task?.parentJid,
    queue = task?.queue,
  } = record ?? {};
  const time = (date: Date | undefined): Content => date && when(date, "full");
  const set = entry instanceof SortedEntry ? entry.parent.name : undefined;
  return facts({
    Jid: !record && jid && code(jid),
    Queue: queue && queueLink(queue),
    "Wire class": klass !== undefined && klass !== displayClass && code(klass),
    Workflow: workflow && link(href("workflow", { jid }), "See its steps"),
    Interaction: interaction && link(href("interaction", { key: interaction.key }), clip(interaction.name)),
    "Request id": requestId && link(href("search", { q: requestId }), code(requestId)),
    "Enqueued by": parentJid && jidLink(parentJid),
    Process: work && link("busy", clip(work.processId)),
    Failures: retryCount >= 0 && formatCount(retryCount + 1),
    [set === "dead" ? "Died" : "Due"]: time(entry instanceof SortedEntry ? entry.at : run?.dueAt),
    Took: task?.durationMs !== undefined && span(task.durationMs),
    Started: time(work?.runAt ?? task?.startedAt),
    "Last failed": time(record?.retriedAt),
    "First failed": time(record?.failedAt),
    Enqueued: time(record?.enqueuedAt ?? task?.enqueuedAt),
    Created: time(record?.createdAt),
  });
}
