import { groupFailures, type FailureGroup, type Failures } from "../../api/index.js";
import { clip, formatCount, plural } from "../../base/humanize.js";
import { entryFields } from "../places.js";
import { href, html, link, type Content } from "../ui/html.js";
import { errorCell } from "../ui/jobs.js";
import { card, empty, figure, note, when } from "../ui/parts.js";
import { PAGE_SIZE, pager, pagingOf, table, twoLines, type Column } from "../ui/table.js";
import type { Page, Visit } from "../visit.js";

const QUICK = { limit: 2_500 };
const THOROUGH = { limit: 100_000, within: "10s" } as const;

export const failures: Page = async (visit) => {
  const isThorough = visit.query.text("look") === "further";
  const found = await groupFailures({ ...visit.source, ...(isThorough ? THOROUGH : QUICK) });
  const paging = pagingOf(visit.query.number("page", 1), found.groups.length);
  const rows = table(COLUMNS, found.groups.slice(paging.offset, paging.offset + PAGE_SIZE));
  return {
    title: "Failures",
    section: "failures",
    lead: "The retry and dead sets, grouped by class and error",
    body: card(
      undefined,
      found.groups.length === 0
        ? empty("done", "Nothing is failing", "When jobs fail, this shows which classes and errors are behind it.")
        : [extent(visit, found, isThorough), rows, pager(paging, (page) => visit.here({ page }))],
    ),
  };
};

function extent(visit: Visit, { scanned, total }: Failures, isThorough: boolean): Content {
  if (scanned >= total) return false;
  const further = !isThorough && link(visit.here({ look: "further", page: undefined }), "Look further");
  return note(
    html`Counted among ${formatCount(scanned)} of ${plural(total, "job")}: the next to retry and the latest to die.
    ${further}`,
  );
}

function countIn(page: string, count: number, group: FailureGroup): Content {
  return count === 0 ? figure(0) : link(href(page, { class: group.class, error: group.error }), figure(count));
}

const COLUMNS: Column<FailureGroup>[] = [
  {
    title: "Job",
    kind: "main",
    cell: (group) => twoLines(link(href("job", entryFields(group.latest)), clip(group.class, 120)), false),
  },
  { title: "Error", kind: "main", cell: ({ latest }) => errorCell(latest) },
  { title: "Retrying", kind: "number", cell: (group) => countIn("retries", group.retrying, group) },
  { title: "Dead", kind: "number", cell: (group) => countIn("dead", group.dead, group) },
  { title: "Latest", kind: "number", cell: ({ latest }) => when(latest.retriedAt ?? latest.failedAt) },
];
