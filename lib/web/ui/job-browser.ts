/** The jobs of one queue or set: a filter, a page of rows, and buttons for those that are ticked. */

import { Queue, type Conditions, type JobList, type Search } from "../../api/index.js";
import { formatCount, plural } from "../../base/humanize.js";
import { filterFields, filterIn, placeFields, type Entry, type Place } from "../places.js";
import type { Visit } from "../visit.js";
import { changeForm, filterBox, filterChips } from "./forms.js";
import { html, link, type Content, type Html } from "./html.js";
import { card, empty, note, tabs } from "./parts.js";
import { PAGE_SIZE, pager, pagingOf, table, type Column, type Paging } from "./table.js";

export interface Browser<T extends Entry> {
  readonly place: Place & JobList<T>;
  readonly columns: readonly Column<T>[];
  /** For the ticked jobs. */
  readonly buttons: Content;
  /** What the place's own order is called, and then its reverse. */
  readonly orders: readonly [string, string];
  readonly whenEmpty: Html;
}

const SELECT: Column<Entry> = {
  title: "Select",
  kind: "select",
  header: html`<input type="checkbox" class="scripted" id="select-all" aria-label="Select every job on this page" />`,
  cell: ({ id }) =>
    html`<input type="checkbox" name="id" value="${id}" form="selected" aria-label="Select this job" />`,
};

export async function jobBrowser<T extends Entry>(visit: Visit, browser: Browser<T>): Promise<Html> {
  const { place, columns, buttons, orders, whenEmpty } = browser;
  const filter = filterIn(visit.query);
  const reverse = visit.query.text("order") === "reverse";
  const { entries, paging, search } = await read<T>(visit, place, filter, reverse);
  if (!filter && paging.total === 0) return card(undefined, whenEmpty);

  const kept = { ...filterFields(filter), q: undefined, name: place instanceof Queue ? place.name : undefined };
  const order = tabs([
    [orders[0], visit.here({ order: undefined, page: undefined }), !reverse],
    [orders[1], visit.here({ order: "reverse", page: undefined }), reverse],
  ]);
  const tools = html`${filterBox(visit, "Filter by any text in a job", kept)} ${filterChips(visit, ["class", "error"])}
  ${changeForm(visit, placeFields(place), html`<output id="selected-count"></output>${buttons}`, "selected")}
  ${!filter && order}`;
  const rows =
    entries.length > 0
      ? table([visit.canChange && SELECT, ...columns], entries)
      : empty("search", "No matches", "The filter looks for the exact text anywhere in a job's payload.");
  return card(undefined, [search && extent(visit, search), rows, pager(paging, (page) => visit.here({ page }))], tools);
}

async function read<T extends Entry>(
  { query }: Visit,
  place: JobList<T>,
  filter: Conditions | undefined,
  reverse: boolean,
): Promise<{ entries: T[]; paging: Paging; search?: Search<T> }> {
  const search = filter && (await place.search(filter, { from: query.number("from", 0) }));
  const paging = pagingOf(query.number("page", 1), search ? search.entries.length : await place.size());
  const { offset } = paging;
  if (search) return { entries: search.entries.slice(offset, offset + PAGE_SIZE), paging, search };
  return { entries: (await place.page({ offset, count: PAGE_SIZE, reverse })).entries, paging };
}

function extent(visit: Visit, { entries, scanned, total, next }: Search<Entry>): Html {
  const from = visit.query.number("from", 0);
  const matches = plural(entries.length, "match", "matches");
  if (from === 0 && next === undefined) return note(`${matches} among all ${plural(total, "job")}.`);
  const further = next !== undefined && link(visit.here({ from: next, page: undefined }), "Look further");
  return note(
    html`${matches} among jobs ${formatCount(from + 1)} to ${formatCount(from + scanned)} of ${formatCount(total)}.
    ${further}`,
  );
}
