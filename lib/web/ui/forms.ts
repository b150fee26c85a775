import { LONGEST_FILTER } from "../../api/index.js";
import { clip } from "../../base/humanize.js";
import type { Visit } from "../visit.js";
import { html, type Content, type Html, type Query } from "./html.js";
import { icon } from "./icons.js";

export function hiddenFields(fields: Query): Html[] {
  const given = Object.entries(fields).filter(([, value]) => value !== undefined);
  return given.map(
    ([name, value]) => html`<input type="hidden" name="${name}" value="${clip(String(value), 4_000)}" />`,
  );
}

/** Buttons that change what `fields` names, and then come back to this page. There are none for a reader. */
export function changeForm(visit: Visit, fields: Query, buttons: Content, id?: string): Html | false {
  return (
    visit.canChange &&
    html`<form class="buttons" method="post" action="change" ${id && html`id="${id}"`}>
      ${hiddenFields({ back: visit.here(), ...fields })}${buttons}
    </form>`
  );
}

/** `change` is its name in changes/. */
export function button(change: string, label: string, look?: "primary" | "danger"): Html {
  return html`<button name="do" value="${change}" class="${look}">${label}</button>`;
}

/** Narrows this page by some text, and keeps the given parts of its query. */
export function filterBox(visit: Visit, placeholder: string, kept: Query = {}, name = "q"): Html {
  return html`<form class="search" action="${visit.page}">
    ${icon("search")} ${hiddenFields(kept)}
    <input
      type="search"
      name="${name}"
      value="${visit.query.typed(name)}"
      maxlength="${LONGEST_FILTER}"
      placeholder="${placeholder}"
      aria-label="${placeholder}"
      spellcheck="false"
    />
  </form>`;
}

/** One for each of the named parts of the query that is set. Following it takes that part away. */
export function filterChips(visit: Visit, names: readonly string[]): Html[] {
  return names.flatMap((name) => {
    const value = visit.query.text(name);
    const without = visit.here({ [name]: undefined, page: undefined, from: undefined, cursor: undefined });
    return value === undefined
      ? []
      : html`<a class="chip" href="${without}" title="Remove this filter">${name}: <b>${clip(value, 60)}</b> ×</a>`;
  });
}
