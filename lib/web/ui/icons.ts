import { html, type Html } from "./html.js";

const ring = (x: number, y: number, radius: number): string =>
  `M${x - radius} ${y}a${radius} ${radius} 0 1 0 ${radius * 2} 0a${radius} ${radius} 0 1 0 ${-radius * 2} 0`;

/** Strokes on a grid of 20 by 20. */
const PATHS = {
  overview: "M3 3h6v8H3zM12 3h5v4h-5zM12 10h5v7h-5zM3 14h6v3H3z",
  busy: "M2 10h3.5l2.5-6 4 12 2.5-6H18",
  queues: "M3 5h14M3 10h14M3 15h8",
  scheduled: `${ring(10, 10, 7)}M10 6v4l2.5 2`,
  retries: "M16.5 11.5A6.7 6.7 0 1 1 15.5 6.2M16 2.5v4h-4",
  dead: `${ring(10, 10, 7)}M7.5 7.5l5 5M12.5 7.5l-5 5`,
  failures: "M10 3l7.5 13.5h-15zM10 8.5v3M10 14v.1",
  metrics: "M4 17v-6M10 17V3M16 17V8",
  interactions: "M3 4.5h8M6 10h11M9 15.5h5",
  workflows: `${ring(5, 5, 2)}${ring(15, 10, 2)}${ring(5, 15, 2)}M5 7v6M7 5h4a4 3 0 0 1 4 3`,
  cron: "M3 5h14v12H3zM3 9h14M7 3v3M13 3v3",
  search: `${ring(9, 9, 5.5)}M13 13l4 4`,
  theme: `${ring(10, 10, 7)}M10 3v14M10 7h6M10 10h7M10 13h6`,
  done: `${ring(10, 10, 7)}M7 10.2l2.2 2.2L13 8`,
} as const;

export type IconName = keyof typeof PATHS;

export function icon(name: IconName): Html {
  return html`<svg class="icon" viewBox="0 0 20 20" aria-hidden="true"><path d="${PATHS[name]}" /></svg>`;
}
