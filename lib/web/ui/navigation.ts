import type { Stats } from "../../api/index.js";
import { html, type Html } from "./html.js";
import { icon } from "./icons.js";

interface Destination {
  readonly title: string;
  /** Pressed after "g", it goes there. */
  readonly key: string;
  readonly count?: keyof Omit<Stats, "queues">;
  readonly startsGroup?: boolean;
}

export const SECTIONS = {
  overview: { title: "Overview", key: "o" },
  busy: { title: "Busy", key: "b", count: "workersSize", startsGroup: true },
  queues: { title: "Queues", key: "q", count: "enqueued" },
  scheduled: { title: "Scheduled", key: "s", count: "scheduledSize" },
  retries: { title: "Retries", key: "r", count: "retrySize" },
  dead: { title: "Dead", key: "d", count: "deadSize" },
  failures: { title: "Failures", key: "f", startsGroup: true },
  metrics: { title: "Metrics", key: "m" },
  interactions: { title: "Interactions", key: "i", startsGroup: true },
  workflows: { title: "Workflows", key: "w" },
  cron: { title: "Cron", key: "c" },
} as const satisfies Record<string, Destination>;

export type Section = keyof typeof SECTIONS;

const compact = new Intl.NumberFormat("en-US", { notation: "compact" });

export function sectionHref(section: Section): string {
  return section === "overview" ? "./" : section;
}

export function navigation(current: Section | undefined, stats: Stats | undefined): Html {
  const links = (Object.entries(SECTIONS) as [Section, Destination][]).map(([section, destination]) => {
    const { title, key, count, startsGroup } = destination;
    const figure = count && stats?.[count];
    return html`<a
      href="${sectionHref(section)}"
      class="${startsGroup && "starts-group"}"
      data-key="${key}"
      aria-current="${section === current ? "page" : "false"}"
    >
      ${icon(section)} ${title}
      <span class="count" id="count-${section}" data-live>${figure ? compact.format(figure) : ""}</span>
    </a>`;
  });
  return html`<nav aria-label="Sections">${links}</nav>`;
}
