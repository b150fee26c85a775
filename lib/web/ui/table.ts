import { formatCount } from "../../base/humanize.js";
import type { Visit } from "../visit.js";
import { html, type Content, type Html } from "./html.js";

export interface Column<Row> {
  readonly title: string;
  /** `main` columns share the spare width, and on a phone each has a line to itself. */
  readonly kind?: "main" | "number" | "select" | "buttons";
  /** Stands in the header in place of the title. */
  readonly header?: Content;
  readonly cell: (row: Row) => Content;
}

/** A column that is `false` is left out. */
export function table<Row>(columns: readonly (Column<Row> | false)[], rows: readonly Row[]): Html {
  const shown = columns.filter((column) => column !== false);
  const headers = shown.map(({ title, kind, header }) => {
    const label = header ?? (kind === "buttons" ? html`<span class="unseen">${title}</span>` : title);
    return html`<th scope="col" class="${kind}">${label}</th>`;
  });
  const cells = (row: Row): Html[] =>
    shown.map(({ title, kind, cell }) => html`<td class="${kind}" data-title="${title}">${cell(row)}</td>`);
  return html`<div class="table">
    <table>
      <thead>
        <tr>
          ${headers}
        </tr>
      </thead>
      <tbody>
        ${rows.map(
          (row) =>
            html`<tr>
              ${cells(row)}
            </tr>`,
        )}
      </tbody>
    </table>
  </div>`;
}

/** A cell of two lines, of which the second is cut to fit. */
export function twoLines(first: Content, second: Content): Html {
  return html`<div class="first-line">${first}</div>
    ${second && html`<div class="second-line">${second}</div>`}`;
}

export const PAGE_SIZE = 25;

export interface Paging {
  /** From 1. */
  readonly page: number;
  readonly offset: number;
  readonly total: number;
}

/** A page past the end becomes the last one, as happens when its jobs have just been moved. */
export function pagingOf(wanted: number, total: number): Paging {
  const page = Math.max(1, Math.min(wanted, Math.ceil(total / PAGE_SIZE)));
  return { page, offset: (page - 1) * PAGE_SIZE, total };
}

export function pager({ page, offset, total }: Paging, hrefOf: (page: number) => string): Html | false {
  const last = Math.ceil(total / PAGE_SIZE);
  const range = `${formatCount(offset + 1)}–${formatCount(Math.min(offset + PAGE_SIZE, total))} of ${formatCount(total)}`;
  return (
    last > 1 &&
    steps(range, [
      ["First", page > 1 && hrefOf(1)],
      ["Previous", page > 1 && hrefOf(page - 1), "prev"],
      ["Next", page < last && hrefOf(page + 1), "next"],
      ["Last", page < last && hrefOf(last)],
    ])
  );
}

/** For a list that can only be read onwards. */
export function cursorPager(visit: Visit, next: string | undefined): Html | false {
  const first = visit.query.text("cursor") && visit.here({ cursor: undefined });
  const onward = next && visit.here({ cursor: next });
  return (
    Boolean(first || onward) &&
    steps("", [
      ["First", first],
      ["Next", onward, "next"],
    ])
  );
}

type Step = readonly [label: string, href: string | false | undefined, rel?: "prev" | "next"];

function steps(summary: Content, all: readonly Step[]): Html {
  const buttons = all.map(([label, href, rel]) =>
    href
      ? html`<a class="button" href="${href}" rel="${rel}">${label}</a>`
      : html`<span class="button" aria-disabled="true">${label}</span>`,
  );
  return html`<footer>
    <span>${summary}</span>
    <div class="buttons">${buttons}</div>
  </footer>`;
}
