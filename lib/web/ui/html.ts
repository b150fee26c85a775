import { html } from "hono/html";
import { clip } from "../../base/humanize.js";

/** The tag escapes every value that is not itself Html. `false` and `undefined` give nothing. */
export { html };

export type Html = ReturnType<typeof html>;
export type Content = Html | string | number | false | undefined | readonly Content[];
export type Query = Readonly<Record<string, string | number | undefined>>;

/** Long enough for any name that can be looked up, and short enough that a page of links stays small. */
const LONGEST_IN_LINK = 1_000;

export function href(page: string, query: Query = {}): string {
  const given = Object.entries(query).filter(([, value]) => value !== undefined);
  const search = new URLSearchParams(
    given.map(([name, value]): [string, string] => [name, String(value).slice(0, LONGEST_IN_LINK)]),
  );
  return given.length > 0 ? `${page}?${search.toString()}` : page;
}

export function link(address: string, content: Content): Html {
  return html`<a href="${address}">${content}</a>`;
}

export function code(text: string, most?: number): Html {
  return html`<code>${clip(text, most)}</code>`;
}

export function muted(content: Content): Html {
  return html`<span class="muted">${content}</span>`;
}

export const DASH = muted("–");
