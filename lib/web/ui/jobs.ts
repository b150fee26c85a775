/** How a job appears in a table. */

import { Queue, type Iteration, type JobRecord } from "../../api/index.js";
import { clip, formatCount } from "../../base/humanize.js";
import { entryFields, SETS, type Entry } from "../places.js";
import { code, DASH, href, html, link, type Html } from "./html.js";
import { meter, tags } from "./parts.js";
import { twoLines, type Column } from "./table.js";

export function jobCell(job: JobRecord, address: string): Html {
  const args = job.isReadable ? job.displayArgsJson.slice(1, -1) : job.value;
  return twoLines(html`${link(address, clip(job.displayClass, 120))} ${tags(job.tags)}`, args && code(args));
}

export function errorCell({ errorClass, errorMessage }: Pick<JobRecord, "errorClass" | "errorMessage">): Html {
  if (errorClass === undefined && errorMessage === undefined) return DASH;
  return twoLines(
    html`<span class="error">${clip(errorClass ?? "Error", 120)}</span>`,
    errorMessage && clip(errorMessage),
  );
}

export function queueLink(name: string | undefined): Html {
  return name === undefined ? DASH : link(href("queue", { name }), clip(name, 60));
}

export function jidLink(jid: string): Html {
  return link(href("job", { jid }), code(jid, 60));
}

export function stateOf({ parent }: Entry): string {
  return parent instanceof Queue ? "queued" : SETS[parent.name].state;
}

export const JOB: Column<Entry> = {
  title: "Job",
  kind: "main",
  cell: (entry) => jobCell(entry, href("job", entryFields(entry))),
};

export const ERROR: Column<JobRecord> = { title: "Error", kind: "main", cell: errorCell };
export const QUEUE: Column<{ readonly queue: string | undefined }> = {
  title: "Queue",
  cell: ({ queue }) => queueLink(queue),
};

/** An iterable job in Ruby does not count its items. */
export function iterationMeter({ done, total }: Iteration): Html | false {
  if (done === undefined) return false;
  const count = formatCount(done);
  return total === undefined
    ? html`<span class="meter">${count} done</span>`
    : meter(done, total, `${count} of ${formatCount(total)}`);
}
