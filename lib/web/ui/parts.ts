/** The small pieces that pages are made of. */

import { clip, formatCount, formatSpan } from "../../base/humanize.js";
import { DASH, html, muted, type Content, type Html } from "./html.js";
import { icon, type IconName } from "./icons.js";

export type Tone = "neutral" | "active" | "good" | "warning" | "bad";

const TONES = new Map<string, Tone>([
  ...["running", "node"].map((word) => [word, "active"] as const),
  ...["done", "active"].map((word) => [word, "good"] as const),
  ...["retrying", "paused", "quiet", "waiting", "no workers"].map((word) => [word, "warning"] as const),
  ...["dead", "failed", "discarded"].map((word) => [word, "bad"] as const),
]);

/** A state has the same colour wherever it is shown. */
export function toneOf(state: string): Tone {
  return TONES.get(state) ?? "neutral";
}

export function badge(state: string, label: string = state): Html {
  return html`<span class="badge ${toneOf(state)}">${label}</span>`;
}

export function tags(names: readonly string[]): Html[] {
  const rest = names.length > 8 ? [`+${names.length - 8}`] : [];
  return [...names.slice(0, 8), ...rest].map((name) => html`<span class="tag">${clip(name, 40)}</span>`);
}

export function card(title: Content, body: Content, tools?: Content): Html {
  const header = (title || tools) && html`<header>${title && html`<h2>${title}</h2>`}${tools}</header>`;
  return html`<section class="card">${header}${body}</section>`;
}

/** A part of a live page that is replaced when the page is fetched again. */
export function live(id: string, content: Content): Html {
  return html`<div class="stack" id="${id}" data-live>${content}</div>`;
}

export function sideBySide(...cards: Content[]): Html {
  return html`<div class="side-by-side">${cards}</div>`;
}

export function empty(name: IconName, title: string, advice: Content): Html {
  return html`<div class="empty">
    ${icon(name)}
    <h3>${title}</h3>
    <p>${advice}</p>
  </div>`;
}

export function note(content: Content): Html {
  return html`<p class="note">${content}</p>`;
}

/** Those without a value are left out. */
export function facts(entries: Readonly<Record<string, Content>>): Html {
  const known = Object.entries(entries).filter(([, value]) => value !== undefined && value !== false);
  return html`<dl class="facts">
    ${known.map(
      ([name, value]) =>
        html`<div>
          <dt>${clip(name, 60)}</dt>
          <dd>${value}</dd>
        </div>`,
    )}
  </dl>`;
}

export interface Tile {
  readonly label: string;
  readonly value: Content;
  readonly detail?: Content;
  readonly href?: string;
}

export function tiles(all: readonly Tile[]): Html {
  const tile = ({ label, value, detail, href }: Tile): Html => {
    const figure = typeof value === "number" ? formatCount(value) : value;
    const inside = html`<span>${label}</span><strong>${figure}</strong><small>${detail}</small>`;
    return href ? html`<a class="tile" href="${href}">${inside}</a>` : html`<div class="tile">${inside}</div>`;
  };
  return html`<div class="tiles">${all.map(tile)}</div>`;
}

export function tabs(choices: readonly (readonly [label: string, href: string, isCurrent: boolean])[]): Html {
  const links = choices.map(
    ([label, href, isCurrent]) => html`<a href="${href}" aria-current="${String(isCurrent)}">${label}</a>`,
  );
  return html`<div class="tabs">${links}</div>`;
}

export function meter(value: number, most: number, label: Content): Html {
  return html`<span class="meter"
    ><progress value="${value}" max="${Math.max(most, 1)}" aria-hidden="true"></progress>${label}</span
  >`;
}

/** A count that recedes when it is zero. */
export function figure(count: number): Content {
  return count === 0 ? muted(0) : formatCount(count);
}

export function percent(part: number, whole: number): string {
  const share = whole === 0 ? 0 : (part / whole) * 100;
  return share > 0 && share < 0.1 ? "<0.1%" : `${Number(share.toFixed(1))}%`;
}

export function span(milliseconds: number | undefined): Content {
  return milliseconds === undefined ? DASH : formatSpan(milliseconds);
}

/** "3m ago" or "in 2h". The browser adds the exact time in the reader's own zone. */
export function when(date: Date | undefined, style: "short" | "full" = "short"): Html {
  if (date === undefined || Number.isNaN(date.getTime())) return DASH;
  const ahead = Math.round((date.getTime() - Date.now()) / 1000) * 1000;
  const words = ahead === 0 ? "just now" : ahead > 0 ? `in ${formatSpan(ahead)}` : `${formatSpan(-ahead)} ago`;
  const exact = date.toISOString();
  const beside = style === "full" && html` <time class="muted" datetime="${exact}" data-exact>${exact}</time>`;
  return html`<time datetime="${exact}" title="${exact}">${words}</time>${beside}`;
}
