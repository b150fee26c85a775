import { LONGEST_FILTER } from "../../api/index.js";
import { clip } from "../../base/humanize.js";
import { assetPath } from "../assets.js";
import type { View, Visit } from "../visit.js";
import { html, link, type Html } from "./html.js";
import { icon } from "./icons.js";
import { navigation, sectionHref, SECTIONS } from "./navigation.js";
import { badge } from "./parts.js";

interface Frame {
  readonly name: string | undefined;
  /** There is none when Redis could not be read. */
  readonly visit?: Visit;
  readonly notice?: string;
}

const STYLES = ["uplot.css", "theme.css", "layout.css", "controls.css", "parts.css", "tables.css", "charts.css"];

export function layout(view: View, { name, visit, notice }: Frame): Html {
  return html`<!doctype html>
    <html lang="en">
      <head>
        <meta charset="utf-8" />
        <meta name="viewport" content="width=device-width, initial-scale=1" />
        <meta name="robots" content="noindex" />
        <title>${clip(view.title)} · ${name ?? "ts-sidekiq"}</title>
        <link rel="icon" href="${assetPath("logo.svg")}" />
        ${STYLES.map((file) => html`<link rel="stylesheet" href="${assetPath(file)}" />`)}
        <script src="${assetPath("theme.js")}"></script>
        <script type="module" src="${assetPath("main.js")}"></script>
      </head>
      <body>
        <a class="skip" href="#main">Skip to the content</a>
        <aside class="sidebar">
          <a class="brand" href="./" aria-label="ts-sidekiq ${name}">
            <img src="${assetPath("logo.svg")}" alt="" width="26" height="26" />
            <span>ts-sidekiq ${name && html`<small>${name}</small>`}</span>
          </a>
          ${navigation(view.section, visit?.stats)}
        </aside>
        ${topBar(view, visit)}
        <main id="main" tabindex="-1">
          ${notice && html`<p class="notice" role="status">${icon("done")} ${notice}</p>`} ${heading(view)} ${view.body}
        </main>
        ${shortcuts()}
      </body>
    </html>`;
}

function topBar({ isLive }: View, visit: Visit | undefined): Html {
  const sought = visit?.page === "search" ? visit.query.fields.get("q") : undefined;
  return html`<header class="top-bar">
    <form class="search" action="search" role="search">
      ${icon("search")}
      <input
        id="search"
        type="search"
        name="q"
        value="${sought}"
        maxlength="${LONGEST_FILTER}"
        placeholder="Jid or request id"
        aria-label="Find a jid or request id"
        autocomplete="off"
        spellcheck="false"
        required
      />
      <kbd>/</kbd>
    </form>
    ${visit && !visit.canChange && badge("read-only")}
    ${isLive && html`<button id="live" class="plain scripted" aria-pressed="true">Live</button>`}
    <button id="theme" class="plain scripted" aria-label="Switch between light and dark">${icon("theme")}</button>
    <button id="help" class="plain scripted" aria-label="Keyboard shortcuts"><kbd>?</kbd></button>
  </header>`;
}

function heading({ title, section, lead, tools }: View): Html {
  const parent = section && SECTIONS[section].title !== title && link(sectionHref(section), SECTIONS[section].title);
  return html`<div class="heading">
    <div>
      ${parent && html`<p class="parent">${parent} /</p>`}
      <h1>${clip(title)}</h1>
      ${lead && html`<p class="lead" id="lead" data-live>${lead}</p>`}
    </div>
    ${tools && html`<div class="tools">${tools}</div>`}
  </div>`;
}

function shortcuts(): Html {
  const keys: [keys: string, meaning: string][] = [
    ["/", "Search"],
    ["j k", "Next and previous row"],
    ["x", "Select the row"],
    ["[ ]", "Previous and next page"],
    ...Object.values(SECTIONS).map(({ key, title }): [string, string] => [`g ${key}`, title]),
  ];
  const row = ([pressed, meaning]: [string, string]): Html =>
    html`<div>
      <dt>${meaning}</dt>
      <dd>${pressed.split(" ").map((key) => html`<kbd>${key}</kbd>`)}</dd>
    </div>`;
  return html`<dialog id="shortcuts" aria-labelledby="shortcuts-title">
    <h2 id="shortcuts-title">Keyboard shortcuts</h2>
    <dl>${keys.map(row)}</dl>
    <form method="dialog" class="choices"><button>Close</button></form>
  </dialog>`;
}
