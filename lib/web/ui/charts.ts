import { html, type Html } from "./html.js";
import type { Tone } from "./parts.js";

export interface Series {
  readonly label: string;
  readonly tone: Tone;
  readonly values: readonly (number | null)[];
}

/** What assets/charts.js draws. */
export interface Chart {
  /** For those who cannot see it. */
  readonly description: string;
  /** Days are in UTC, as Sidekiq counts them. A live chart is given its points by the browser. */
  readonly kind: "days" | "minutes" | "live";
  readonly unit?: "ms";
  readonly times: readonly Date[];
  readonly series: readonly Series[];
}

export function chart({ description, times, ...rest }: Chart): Html {
  const data = JSON.stringify({ ...rest, times: times.map((time) => time.getTime() / 1000) });
  return html`<figure class="chart" aria-label="${description}" data-chart="${data}"></figure>`;
}

const MOST_SPARKS = 60;

export function sparkline(values: readonly number[]): Html {
  const width = Math.ceil(values.length / MOST_SPARKS);
  const sums = Array.from({ length: Math.ceil(values.length / width) }, (_, index) =>
    values.slice(index * width, (index + 1) * width).reduce((sum, value) => sum + value, 0),
  );
  const highest = Math.max(1, ...sums);
  const points = sums.map((sum, index) => `${index},${(19 - (sum / highest) * 18).toFixed(1)}`).join(" ");
  return html`<svg class="sparkline" viewBox="0 0 ${sums.length - 1} 20" preserveAspectRatio="none" aria-hidden="true">
    <polyline points="${points}" />
  </svg>`;
}

export interface Stretch {
  readonly from: number;
  readonly to: number;
  readonly tone: Tone;
  /** Drawn thin: time that passed with nothing running. */
  readonly isWait?: boolean;
}

/** Stretches on a track that runs from `start` to `end`. It is SVG because the page may have no inline styles. */
export function track(start: number, end: number, stretches: readonly Stretch[]): Html {
  const at = (time: number): number => Math.min(100, Math.max(0, ((time - start) / Math.max(end - start, 1)) * 100));
  const bars = stretches.map(({ from, to, tone, isWait }) => {
    const width = Math.max(at(to) - at(from), isWait ? 0 : 0.8);
    const [x, y, height] = [Math.min(at(from), 100 - width), isWait ? 6 : 2, isWait ? 2 : 10];
    return html`<rect
      class="${tone}"
      x="${x.toFixed(2)}%"
      width="${width.toFixed(2)}%"
      y="${y}"
      height="${height}"
      rx="2"
    />`;
  });
  return html`<svg class="track" aria-hidden="true">${bars}</svg>`;
}
