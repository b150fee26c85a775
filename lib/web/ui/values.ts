/** Results and errors, which can hold what JSON cannot. */

import { inspect } from "node:util";
import type { RunReport } from "../../api/index.js";
import { clip } from "../../base/humanize.js";
import { html, type Content, type Html } from "./html.js";
import { textBlock } from "./json.js";
import { card } from "./parts.js";

export function preview(value: unknown): string {
  return clip(
    inspect(value, { depth: 2, maxArrayLength: 10, maxStringLength: 200, breakLength: Infinity, compact: true }),
  );
}

function valueBlock(value: unknown): Html {
  return textBlock(inspect(value, { depth: 8, maxArrayLength: 200, maxStringLength: 10_000 }));
}

export function errorCard(name: string, message: string | undefined, below?: Content): Html {
  const title = html`<span class="error">${clip(name)}</span>`;
  return card(title, [message && html`<p class="message">${clip(message, 10_000)}</p>`, below]);
}

/** How a dispatched job ended, or else how far it has come. */
export function outcomeCard({ state, value, error, progress }: RunReport): Content {
  if (state === "done") return card("Result", valueBlock(value));
  if (error) return errorCard(error.name, error.message, state === "failed" && error.stack && textBlock(error.stack));
  return progress !== undefined && card("Progress", valueBlock(progress));
}
