import {
  searchEverywhere,
  SortedEntry,
  WorkSet,
  type FleetSearch,
  type JobRecord,
  type Source,
  type Work,
} from "../../api/index.js";
import { entryFields, placeFields, placeHref, placeIn, SETS, type Entry } from "../places.js";
import { button, changeForm } from "../ui/forms.js";
import { clip, code, href, html, link, type Content, type Html } from "../ui/html.js";
import { jidLink, queueLink, stateOf } from "../ui/jobs.js";
import { jsonBlock, textBlock } from "../ui/json.js";
import { badge, card, empty, facts, note, tags, when } from "../ui/parts.js";
import { Refusal, type Input, type Page, type Visit } from "../visit.js";
import { searchExtent } from "./search.js";
import { moveButtons } from "./sets.js";

interface Whereabouts {
  readonly entry?: Entry;
  readonly work?: Work;
  readonly search?: FleetSearch;
}

export const job: Page = async (visit) => {
  const { entry, work, search } = await locate(visit.query, visit.source);
  const record = entry ?? work?.job;
  if (!record) {
    const gone = empty(
      "search",
      "This job is in no queue or set",
      "It has finished or been deleted, or has only just started.",
    );
    return {
      title: "Job not found",
      status: 404,
      body: card(undefined, [search && searchExtent(search, visit.query.required("jid")), gone]),
    };
  }
  return {
    title: record.displayClass,
    section: entry instanceof SortedEntry ? SETS[entry.parent.name].page : entry ? "queues" : "busy",
    lead: html`${badge(entry ? stateOf(entry) : "running")} ${record.jid && code(record.jid)} ${tags(record.tags)}`,
    tools: entry && entryButtons(visit, entry),
    body: html`<div class="with-aside">
      <div class="stack">
        ${errorCard(record)} ${record.isReadable && card("Arguments", jsonBlock(record.displayArgsJson))}
        ${payloadCard(record, entry)}
      </div>
      <div class="stack">${card("Details", details(record, entry, work))} ${entry && rescheduleCard(visit, entry)}</div>
    </div>`,
  };
};

/** Where the address says that it is, and failing that, wherever its jid has got to. */
async function locate(query: Input, source: Source): Promise<Whereabouts> {
  const [id, jid] = [query.text("id"), query.text("jid")];
  const entry = id === undefined ? undefined : await placeIn(query, source).get(id);
  if (entry || jid === undefined) return { entry };
  const [work, search] = await Promise.all([
    new WorkSet(source).findWork(jid),
    searchEverywhere({ jid }, { ...source, limit: 1 }),
  ]);
  // A heartbeat can be seconds old, so a place in a queue or a set is the later news.
  return search.entries[0] ? { entry: search.entries[0] } : { work, search };
}

export async function rawPayload(query: Input, source: Source): Promise<Response> {
  const { entry } = await locate(query, source);
  if (!entry) throw new Refusal(404, "That job is no longer there.");
  const headers = {
    "content-type": "application/octet-stream",
    "content-disposition": 'attachment; filename="job.json"',
    "cache-control": "no-store",
  };
  return new Response(new Uint8Array(entry.bytes), { headers });
}

function entryButtons(visit: Visit, entry: Entry): Html | false {
  const buttons = entry instanceof SortedEntry ? moveButtons(entry.parent.name) : button("delete", "Delete", "danger");
  return changeForm(visit, { ...placeFields(entry.parent), id: entry.id, back: placeHref(entry.parent) }, buttons);
}

function rescheduleCard(visit: Visit, entry: Entry): Content {
  if (!visit.canChange || !(entry instanceof SortedEntry) || entry.parent.name === "dead") return false;
  const field = html`<label
    >Run in <input name="in" placeholder="30m, 2h, 7d" pattern=" *[0-9]+(\\.[0-9]+)?(ms|s|m|h|d) *" size="10" required
  /></label>`;
  return card(
    "Reschedule",
    changeForm(visit, { set: entry.parent.name, id: entry.id }, [field, button("reschedule", "Reschedule")]),
  );
}

function errorCard({ errorClass, errorMessage, errorBacktrace }: JobRecord): Content {
  if (errorClass === undefined && errorMessage === undefined) return false;
  const backtrace =
    errorBacktrace.length > 0
      ? textBlock(errorBacktrace.join("\n"))
      : note(html`Give the job the option ${code("backtrace: true")} to keep a backtrace.`);
  const title = html`<span class="error">${clip(errorClass ?? "Error")}</span>`;
  return card(title, [errorMessage && html`<p class="message">${clip(errorMessage, 10_000)}</p>`, backtrace]);
}

function payloadCard({ isReadable, value }: JobRecord, entry: Entry | undefined): Html {
  const download = entry && link(href("payload", entryFields(entry)), "Download");
  const why = note('No worker can run this: a job is a JSON object with a "class" name and an "args" array.');
  return card("Payload", isReadable ? jsonBlock(value) : [why, textBlock(value)], download);
}

function details(record: JobRecord, entry: Entry | undefined, work: Work | undefined): Html {
  const { klass, displayClass, retryCount, requestId, parentJid } = record;
  const time = (date: Date | undefined): Content => date && when(date, "full");
  const dueTitle =
    entry instanceof SortedEntry && { schedule: "Due", retry: "Next try", dead: "Died" }[entry.parent.name];
  return facts({
    Queue: queueLink(record.queue),
    "Wire class": klass !== undefined && klass !== displayClass && code(klass),
    Process: work && link("busy", clip(work.processId)),
    Started: time(work?.runAt),
    ...(dueTitle && { [dueTitle]: time(entry.at) }),
    Failures: retryCount !== undefined && retryCount >= 0 && retryCount + 1,
    "Last failed": time(record.retriedAt),
    "First failed": time(record.failedAt),
    Enqueued: time(record.enqueuedAt),
    Created: time(record.createdAt),
    "Request id": requestId && link(href("search", { q: requestId }), code(requestId)),
    "Enqueued by": parentJid && jidLink(parentJid),
  });
}
