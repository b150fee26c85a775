// Draws each `data-chart`, whose form is `Chart` in ui/charts.ts.

import uPlot from "./uplot.js";

const HEIGHT = 204;
const LIVE_SECONDS = 90;
const SAMPLES = "ts-sidekiq:samples";

const compact = new Intl.NumberFormat("en-US", { notation: "compact", maximumFractionDigits: 2 });
const exact = new Intl.NumberFormat("en-US", { maximumFractionDigits: 1 });

const TIMES = {
  days: { month: "short", day: "numeric", timeZone: "UTC" },
  minutes: { hour: "2-digit", minute: "2-digit", hourCycle: "h23" },
  live: { hour: "2-digit", minute: "2-digit", second: "2-digit", hourCycle: "h23" },
};

/** A canvas cannot read the theme's variables, so the page is asked what one comes to. */
function colour(name, opacity = 1) {
  const probe = document.body.appendChild(document.createElement("span"));
  probe.style.color = `color-mix(in srgb, var(--${name}) ${opacity * 100}%, transparent)`;
  const { color } = getComputedStyle(probe);
  probe.remove();
  return color;
}

function axes(kind, time, amount) {
  const common = {
    stroke: colour("muted"),
    font: `11px ${getComputedStyle(document.body).fontFamily}`,
    ticks: { show: false },
  };
  const days = kind === "days" && { incrs: [1, 2, 7, 14, 30, 60, 120].map((count) => count * 86_400) };
  return [
    { ...common, ...days, size: 28, space: 80, grid: { show: false }, values: (_, ticks) => ticks.map(time) },
    {
      ...common,
      size: 48,
      space: 36,
      grid: { stroke: colour("line"), width: 1 },
      values: (_, ticks) => ticks.map((tick) => amount(tick, compact)),
    },
  ];
}

function optionsFor({ kind, unit, series }, width) {
  const format = new Intl.DateTimeFormat(undefined, TIMES[kind]);
  const time = (seconds) => format.format(seconds * 1000);
  const amount = (value, style) =>
    unit !== "ms" ? style.format(value) : value < 1000 ? `${style.format(value)}ms` : `${style.format(value / 1000)}s`;
  // Away from the pointer, the legend gives the latest point.
  const shown = (write) => (plot, _, line, index) => {
    const value = plot.data[line]?.at(index ?? -1);
    return value === null || value === undefined ? "–" : write(value);
  };
  const lines = series.map(({ label, tone }) => ({
    label,
    stroke: colour(tone),
    fill: colour(tone, kind === "days" ? 0.85 : 0.1),
    width: kind === "days" ? 0 : 1.75,
    paths: kind === "days" ? uPlot.paths.bars({ size: [0.7, 40], radius: 0.15 }) : uPlot.paths.linear(),
    points: { show: unit === "ms", size: 3, fill: colour(tone) },
    value: shown((value) => amount(value, exact)),
  }));
  const across = {
    days: (_, first, last) => [first - 43_200, last + 43_200],
    minutes: (_, first, last) => [first, last],
    live: (_, __, last) => [(last ?? Date.now() / 1000) - LIVE_SECONDS, last ?? Date.now() / 1000],
  };
  return {
    width,
    height: HEIGHT,
    padding: [8, 26, 0, 0],
    ...(kind === "days" && { tzDate: (seconds) => uPlot.tzDate(new Date(seconds * 1000), "UTC") }),
    cursor: { y: false, drag: { x: false }, ...(kind === "days" && { points: { show: false } }) },
    legend: { markers: { width: 0, fill: (_, line) => line > 0 && colour(series[line - 1].tone) } },
    scales: { x: { range: across[kind] }, y: { range: (_, __, highest) => [0, Math.max(highest * 1.1, 4)] } },
    axes: axes(kind, time, amount),
    series: [{ value: shown(time) }, ...lines],
  };
}

/** Rates, from the totals in each fetch of the page. They are kept for the tab, so that a reload loses none. */
function ratesWith(page) {
  const latest = JSON.parse(page.querySelector("#counters").value);
  const key = `${SAMPLES}:${location.pathname}`;
  const kept = JSON.parse(sessionStorage.getItem(key) ?? "[]");
  const samples = [...kept.filter(([time]) => time > latest[0] - LIVE_SECONDS - 5 && time < latest[0] - 0.5), latest];
  sessionStorage.setItem(key, JSON.stringify(samples));
  const rates = (column) =>
    samples
      .slice(1)
      .map((now, index) => Math.max(0, now[column] - samples[index][column]) / (now[0] - samples[index][0]));
  return [samples.slice(1).map(([time]) => time), rates(1), rates(2)];
}

for (const figure of document.querySelectorAll("[data-chart]")) {
  const chart = JSON.parse(figure.dataset.chart);
  let data = chart.kind === "live" ? ratesWith(document) : [chart.times, ...chart.series.map(({ values }) => values)];
  let plot;
  const draw = () => {
    plot?.destroy();
    plot = new uPlot(optionsFor(chart, figure.clientWidth), data, figure);
  };
  draw();
  new ResizeObserver(() => plot.setSize({ width: figure.clientWidth, height: HEIGHT })).observe(figure);
  addEventListener("themechange", draw);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", draw);
  if (chart.kind === "live") addEventListener("refreshed", ({ detail }) => plot.setData((data = ratesWith(detail))));
}
