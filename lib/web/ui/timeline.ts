import { formatSpan } from "../../base/humanize.js";
import { track, type Stretch } from "./charts.js";
import { html, type Content, type Html } from "./html.js";
import type { Column } from "./table.js";

const DEEPEST_INDENT = 8;

/** A column that draws each row's stretches on one scale, from `start` until the last work ended. */
export function timelineColumn<Row>(
  start: Date,
  rows: readonly Row[],
  stretchesOf: (row: Row) => Stretch[],
): Column<Row> {
  const from = start.getTime();
  const to = Math.max(
    from + 1,
    ...rows.flatMap(stretchesOf).map((stretch) => (stretch.isWait ? stretch.from : stretch.to)),
  );
  const marks = [0, 0.5, 1].map((share) => html`<span>${formatSpan((to - from) * share)}</span>`);
  return {
    title: "Timeline",
    kind: "main",
    header: html`<span class="unseen">Timeline</span>
      <div class="scale">${marks}</div>`,
    cell: (row) => track(from, to, stretchesOf(row)),
  };
}

export function indented(depth: number, content: Content): Html {
  const branches = Array.from({ length: Math.min(depth, DEEPEST_INDENT) }, () => html`<i></i>`);
  return html`<div class="branch">
    ${branches}
    <div>${content}</div>
  </div>`;
}
