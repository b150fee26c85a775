import { Metrics, type Bucket, type JobMetrics, type Tally } from "../../api/index.js";
import { clip, formatSpan } from "../../base/humanize.js";
import { chart, sparkline, track } from "../ui/charts.js";
import { filterBox } from "../ui/forms.js";
import { href, html, link, type Html } from "../ui/html.js";
import { card, empty, figure, percent, sideBySide, span, tabs, tiles } from "../ui/parts.js";
import { PAGE_SIZE, pager, pagingOf, table, twoLines, type Column } from "../ui/table.js";
import type { Page, Visit } from "../visit.js";

const RANGES = { "1h": 60, "8h": 480, "24h": 1_440, "3d": 4_320 };

const NO_RUNS = empty("metrics", "No runs in this time", "Node workers and Sidekiq 8 record each class's runs here.");

function rangeIn(visit: Visit): { range: string; minutes: number; tools: Html } {
  const names = Object.keys(RANGES) as (keyof typeof RANGES)[];
  const range = visit.query.choice("range", names) ?? "1h";
  const tools = tabs(names.map((name) => [name, visit.here({ range: name, page: undefined }), name === range]));
  return { range, minutes: RANGES[range], tools };
}

function meanMs({ processed, failed, ms }: Tally): number | undefined {
  return processed > failed ? ms / (processed - failed) : undefined;
}

export const metrics: Page = async (visit) => {
  const { range, minutes, tools } = rangeIn(visit);
  const { times, jobs } = await new Metrics(visit.source).topJobs({ minutes });
  const text = visit.query.typed("q")?.toLowerCase() ?? "";
  const matches = jobs.filter(({ name }) => name.toLowerCase().includes(text));
  const paging = pagingOf(visit.query.number("page", 1), matches.length);
  const rows = table(columnsFor(range), matches.slice(paging.offset, paging.offset + PAGE_SIZE));
  const list = matches.length > 0 ? [rows, pager(paging, (page) => visit.here({ page }))] : NO_RUNS;
  return {
    title: "Metrics",
    section: "metrics",
    lead: "Each class's runs, with the one that took the most time first",
    tools,
    body:
      jobs.length === 0
        ? card(undefined, NO_RUNS)
        : html`${runsCard(times, matches, minutes)}
          ${card("Classes", list, filterBox(visit, "Filter by class", { range }))}`,
  };
};

function columnsFor(range: string): Column<JobMetrics>[] {
  return [
    {
      title: "Class",
      kind: "main",
      cell: ({ name }) => twoLines(link(href("metric", { name, range }), clip(name)), false),
    },
    { title: "Trend", cell: ({ series }) => sparkline(series.map(({ processed }) => processed)) },
    { title: "Runs", kind: "number", cell: ({ totals }) => figure(totals.processed) },
    { title: "Failed", kind: "number", cell: ({ totals }) => figure(totals.failed) },
    { title: "Mean", kind: "number", cell: ({ totals }) => span(meanMs(totals)) },
    { title: "Total time", kind: "number", cell: ({ totals }) => span(totals.ms) },
  ];
}

export const metric: Page = async (visit) => {
  const name = visit.query.required("name");
  const { minutes, tools } = rangeIn(visit);
  const query = new Metrics(visit.source);
  const [{ times, jobs }, buckets] = await Promise.all([
    query.topJobs({ minutes }),
    query.histogram(name, { minutes }),
  ]);
  const job = jobs.find((each) => each.name === name);
  const view = { title: name, section: "metrics", tools } as const;
  if (!job) return { ...view, body: card(undefined, NO_RUNS) };

  const { totals, series } = job;
  const summary = tiles([
    { label: "Runs", value: totals.processed },
    { label: "Failed", value: totals.failed, detail: percent(totals.failed, totals.processed) },
    { label: "Mean time", value: span(meanMs(totals)), detail: "of the successes" },
    { label: "Total time", value: span(totals.ms) },
  ]);
  const means = chart({
    description: "Mean run time",
    kind: "minutes",
    unit: "ms",
    times,
    series: [{ label: "Mean", tone: "good", values: series.map((tally) => meanMs(tally) ?? null) }],
  });
  const spread = histogramCard(buckets, minutes > RANGES["8h"] ? "Run times in the last 8 hours" : "Run times");
  return {
    ...view,
    body: html`${summary} ${sideBySide(runsCard(times, [job], minutes), card("Mean time", means))} ${spread}`,
  };
};

function runsCard(times: readonly Date[], jobs: readonly JobMetrics[], minutes: number): Html {
  const totalOf = (measure: keyof Tally): number[] =>
    times.map((_, index) => jobs.reduce((sum, { series }) => sum + series[index]![measure], 0));
  const description = minutes === times.length ? "Runs per minute" : "Runs per ten minutes";
  const series = [
    { label: "Runs", tone: "active", values: totalOf("processed") },
    { label: "Failed", tone: "bad", values: totalOf("failed") },
  ] as const;
  return card(description, chart({ description, kind: "minutes", times, series }));
}

function histogramCard(buckets: readonly Bucket[], title: string): Html | false {
  const isUsed = ({ count }: Bucket): boolean => count > 0;
  const counts = buckets.map(({ count }) => count);
  const total = counts.reduce((sum, count) => sum + count, 0);
  const label = ({ belowMs }: Bucket): string => (belowMs === Infinity ? "longer" : `under ${formatSpan(belowMs)}`);
  const columns: Column<Bucket>[] = [
    { title: "Took", cell: label },
    {
      title: "",
      kind: "main",
      cell: ({ count }) => count > 0 && track(0, Math.max(...counts), [{ from: 0, to: count, tone: "active" }]),
    },
    { title: "Runs", kind: "number", cell: ({ count }) => figure(count) },
    { title: "Share", kind: "number", cell: ({ count }) => percent(count, total) },
  ];
  return (
    total > 0 &&
    card(title, table(columns, buckets.slice(buckets.findIndex(isUsed), buckets.findLastIndex(isUsed) + 1)))
  );
}
