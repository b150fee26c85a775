import { Interactions, searchEverywhere, WorkSet, type FleetSearch } from "../../api/index.js";
import { clip, formatCount, plural } from "../../base/humanize.js";
import { entryFields, placeHref, placeTitle, type Entry } from "../places.js";
import { href, html, link, type Html } from "../ui/html.js";
import { ERROR, JOB, jobCell, QUEUE, stateOf } from "../ui/jobs.js";
import { badge, card, empty, note } from "../ui/parts.js";
import { PAGE_SIZE, table } from "../ui/table.js";
import type { Page } from "../visit.js";
import { recordsOf } from "../whereabouts.js";
import { interactionTable } from "./interactions.js";

const MOST_SHOWN = 100;

export const search: Page = async (visit) => {
  const { source } = visit;
  const text = visit.query.typed("q");
  if (text === undefined) return { redirect: "./" };

  const { run, workflow, task, iteration } = await recordsOf(text, source);
  if (workflow) return { redirect: href("workflow", { jid: text }) };
  if (run ?? task ?? iteration) return { redirect: href("job", { jid: text }) };

  const [{ items: interactions }, found, work] = await Promise.all([
    new Interactions(source).list({ id: text, limit: PAGE_SIZE }),
    searchEverywhere(text, { ...source, limit: MOST_SHOWN }),
    new WorkSet(source).all(),
  ]);
  const running = work.map(({ job }) => job).filter(({ jid, value }) => jid && value.includes(text));
  const exact = found.entries.find(({ jid }) => jid === text);
  if (exact) return { redirect: href("job", entryFields(exact)) };
  if (running.some(({ jid }) => jid === text)) return { redirect: href("job", { jid: text }) };

  const runningRows = table(
    [{ title: "Job", kind: "main", cell: (job) => jobCell(job, href("job", { jid: job.jid })) }, QUEUE],
    running.slice(0, MOST_SHOWN),
  );
  const waitingRows =
    found.entries.length > 0
      ? table<Entry>([JOB, ERROR, QUEUE, { title: "State", cell: (entry) => badge(stateOf(entry)) }], found.entries)
      : empty("search", "No waiting or dead job matches", "A job that has finished is kept in no queue or set.");
  return {
    title: `Search for “${clip(text, 80)}”`,
    body: html`${interactions.length > 0 && card("Interactions", interactionTable(interactions))}
    ${running.length > 0 && card("Running", runningRows)}
    ${card("In queues and sets", [searchExtent(found, text), waitingRows])}`,
  };
};

/** How far a search looked, with a link to go on in each place that it did not finish. */
export function searchExtent({ scanned, total, unfinished }: FleetSearch, text: string): Html {
  if (unfinished.length === 0) return note(`Looked at all ${plural(total, "job")}.`);
  const links = unfinished
    .slice(0, 10)
    .map(({ list, next }, index) => [
      index > 0 && ", ",
      link(placeHref(list, { q: text, from: next }), clip(placeTitle(list))),
    ]);
  return note(html`Looked at ${formatCount(scanned)} of ${plural(total, "job")}. Look further in: ${links}.`);
}
