import { endOfString, scanValue } from "./scan.js";

/** Top-level fields by name: a JSON token to set one, or undefined to remove it. */
export type Edits = Readonly<Record<string, string | undefined>>;

interface Member {
  readonly name: string;
  /** The text up to the value: leading space, the key and the colon. */
  readonly head: string;
  readonly token: string;
}

/**
 * Changes top-level fields of a valid JSON object and leaves every other byte alone.
 * Decoding and encoding it again would round large integers, turn `1.0` into `1` and reorder keys.
 */
export function editFields(text: string, edits: Edits): string {
  return appendFields(text, edits) ?? rewriteFields(text, edits);
}

/** Most edits only add fields, which takes no walk through the payload. Gives undefined unless that is certain. */
function appendFields(text: string, edits: Edits): string | undefined {
  // Only an escape could spell a key in another way.
  if (!text.endsWith("}") || !text.includes('"') || text.includes("\\")) return undefined;
  let added = "";
  for (const name in edits) {
    const key = JSON.stringify(name);
    if (text.includes(key)) return undefined;
    if (edits[name] !== undefined) added += `,${key}:${edits[name]}`;
  }
  return `${text.slice(0, -1)}${added}}`;
}

function rewriteFields(text: string, edits: Edits): string {
  const { members, open, close } = split(text);
  const parts: string[] = [];
  const edited = new Set<string>();
  for (const { name, head, token } of members) {
    if (Object.hasOwn(edits, name)) {
      edited.add(name);
      if (edits[name] !== undefined) parts.push(head + edits[name]);
    } else {
      parts.push(head + token);
    }
  }
  for (const [name, token] of Object.entries(edits)) {
    if (token !== undefined && !edited.has(name)) parts.push(`${JSON.stringify(name)}:${token}`);
  }
  return text.slice(0, open) + parts.join(",") + text.slice(close);
}

/** The text of a top-level field's value, exactly as it was written. */
export function fieldToken(text: string, name: string): string | undefined {
  return split(text)
    .members.findLast((member) => member.name === name)
    ?.token.trim();
}

function split(text: string): { members: Member[]; open: number; close: number } {
  const open = text.indexOf("{") + 1;
  const members: Member[] = [];
  let close = open;
  for (let start = open, quote; (quote = text.indexOf('"', start)) >= 0; start = close + 1) {
    const keyEnd = endOfString(text, quote);
    const valueStart = text.indexOf(":", keyEnd) + 1;
    close = scanValue(text, valueStart).end;
    const key = text.slice(quote + 1, keyEnd - 1);
    const name = key.includes("\\") ? (JSON.parse(`"${key}"`) as string) : key;
    members.push({ name, head: text.slice(start, valueStart), token: text.slice(valueStart, close) });
  }
  return { members, open, close };
}
