import { Iterations, ProcessSet, WorkSet, type Process, type Work } from "../../api/index.js";
import { clip, formatBytes, plural } from "../../base/humanize.js";
import { button, changeForm } from "../ui/forms.js";
import { code, href, html, muted, type Content, type Html } from "../ui/html.js";
import { iterationMeter, jobCell, QUEUE } from "../ui/jobs.js";
import { badge, card, empty, live, meter, span, tags, when } from "../ui/parts.js";
import { PAGE_SIZE, pager, pagingOf, table, twoLines } from "../ui/table.js";
import type { Page, Visit } from "../visit.js";

export const busy: Page = async (visit) => {
  const [processes, work] = await Promise.all([new ProcessSet(visit.source).all(), new WorkSet(visit.source).all()]);
  const { workersSize, totalConcurrency } = visit.stats;
  const buttons = [button("quiet", "Quiet all"), button("stop", "Stop all", "danger")];
  return {
    title: "Busy",
    section: "busy",
    lead: `${workersSize} of ${plural(totalConcurrency, "slot")} in use, as of each process's last heartbeat`,
    tools: processes.length > 0 && changeForm(visit, { process: "all" }, buttons),
    isLive: true,
    body: live("busy", [
      card("Processes", processTable(visit, processes)),
      card("Running jobs", await workTable(visit, work)),
    ]),
  };
};

function processTable(visit: Visit, processes: readonly Process[]): Html {
  if (processes.length === 0)
    return empty(
      "busy",
      "No workers are running",
      html`Start one with ${code("ts-sidekiq -r ./jobs")}. Ruby's show here too.`,
    );
  return table<Process>(
    [
      { title: "Process", kind: "main", cell: processCell },
      {
        title: "Runtime",
        cell: ({ runtime, version }) => html`${badge(runtime)} ${version && muted(clip(version, 20))}`,
      },
      { title: "Busy", cell: (row) => meter(row.busy, row.concurrency, `${row.busy} / ${row.concurrency}`) },
      { title: "Memory", kind: "number", cell: ({ rss }) => formatBytes(rss * 1024) },
      { title: "Up", kind: "number", cell: ({ startedAt }) => span(startedAt && Date.now() - startedAt.getTime()) },
      visit.canChange && { title: "Actions", kind: "buttons", cell: (process) => processButtons(visit, process) },
    ],
    processes,
  );
}

function processCell({ hostname, pid, tag, labels, queues, weights, isStopping }: Process): Html {
  const served = queues.map((name) => (weights[name]! > 1 ? `${name} ×${weights[name]}` : name));
  return twoLines(
    html`${clip(hostname)}${pid !== undefined && `:${pid}`} ${tags(tag ? [tag, ...labels] : labels)}
    ${isStopping && badge("quiet")}`,
    clip(served.join(", ")),
  );
}

function processButtons(visit: Visit, { identity, isStopping, takesSignals }: Process): Content {
  const buttons = [!isStopping && button("quiet", "Quiet"), button("stop", "Stop", "danger")];
  return takesSignals ? changeForm(visit, { process: identity }, buttons) : muted("embedded");
}

async function workTable(visit: Visit, work: readonly Work[]): Promise<Content> {
  if (work.length === 0)
    return empty("done", "Nothing is running", "Workers report every few seconds, so a short job may never show.");
  const paging = pagingOf(visit.query.number("page", 1), work.length);
  const shown = work.slice(paging.offset, paging.offset + PAGE_SIZE);
  const iterations = await new Iterations(visit.source).of(shown.flatMap(({ job }) => job.jid ?? []));
  const progress = ({ job: { jid = "" } }: Work): Content =>
    iterations.has(jid) && iterationMeter(iterations.get(jid)!);
  const rows = table<Work>(
    [
      { title: "Job", kind: "main", cell: ({ job }) => jobCell(job, job.jid ? href("job", { jid: job.jid }) : "busy") },
      iterations.size > 0 && { title: "Progress", cell: progress },
      QUEUE,
      { title: "Process", cell: ({ processId }) => clip(processId.replace(/:[\da-f]{12}$/, ""), 60) },
      { title: "Started", kind: "number", cell: ({ runAt }) => when(runAt) },
    ],
    shown,
  );
  return [rows, pager(paging, (page) => visit.here({ page }))];
}
