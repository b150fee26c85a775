import * as crypto from "node:crypto";
import { floatToken } from "./values.js";

/** JSON in which equal values are equal texts, whatever the order of their keys. It takes what `encodeJson` takes. */
export function canonicalJson(value: unknown): string {
  if (typeof value === "bigint") return value.toString();
  if (typeof value !== "object" || value === null) return JSON.stringify(value);
  if (Array.isArray(value)) return `[${value.map(canonicalJson).join(",")}]`;
  const holder = value as Record<string, unknown>;
  const keys = Object.keys(holder).filter((key) => holder[key] !== undefined);
  const members = keys.sort().map((key) => `${JSON.stringify(key)}:${canonicalJson(holder[key])}`);
  return floatToken(value) ?? `{${members.join(",")}}`;
}

/** 32 hex digits. Users' arguments go into it, so it is a hash in which nobody can arrange a collision. */
export function digestOf(text: string): string {
  return crypto.hash("sha256", text).slice(0, 32);
}
