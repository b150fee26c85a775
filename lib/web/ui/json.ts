import { clip, formatBytes } from "../../base/humanize.js";
import { html, type Content, type Html } from "./html.js";
import { note } from "./parts.js";

const LONGEST_SHOWN = 30_000;
const DEEPEST_INDENT = 12;

const TOKEN = /("(?:[^"\\]|\\.)*"?)(\s*:)?|\[\s*\]|\{\s*\}|[[\]{},]|[^\s"[\]{},]+/gs;

/** Indents and colours JSON as text. Parsing it would round large integers, and turn `1.0` into `1`. */
export function jsonBlock(json: string): Html {
  const parts: Content[] = [];
  let depth = 0;
  const newLine = (): string => `\n${"  ".repeat(Math.max(0, Math.min(depth, DEEPEST_INDENT)))}`;

  for (const [token, text, colon] of json.slice(0, LONGEST_SHOWN).matchAll(TOKEN)) {
    if (text !== undefined) parts.push(html`<span class="${colon ? "key" : "string"}">${text}</span>`, colon && ": ");
    else if (token === ",") parts.push(token, newLine());
    else if (token === "[" || token === "{") {
      depth++;
      parts.push(token, newLine());
    } else if (token === "]" || token === "}") {
      depth--;
      parts.push(newLine(), token);
    } else parts.push(html`<span class="literal">${token}</span>`);
  }
  return block(parts, json);
}

export function textBlock(text: string): Html {
  return block(clip(text, LONGEST_SHOWN), text);
}

function block(shown: Content, whole: string): Html {
  const cut = whole.length > LONGEST_SHOWN && note(`This is the start of ${formatBytes(Buffer.byteLength(whole))}.`);
  return html`<pre tabindex="0">${shown}</pre>
    ${cut}`;
}
