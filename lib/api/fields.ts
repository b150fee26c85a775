/** Reading what others wrote to Redis, where any field may be missing or of the wrong type. */

import { decodeJson } from "../wire/decode.js";
import { readTimestamp } from "../wire/timestamps.js";

export type Fields = Readonly<Record<string, unknown>>;

export const NO_FIELDS: Fields = Object.freeze({});

export function asFields(value: unknown): Fields {
  return typeof value === "object" && value !== null && !Array.isArray(value) ? (value as Fields) : NO_FIELDS;
}

export function parseFields(text: string): Fields {
  try {
    return asFields(decodeJson(text));
  } catch {
    return NO_FIELDS;
  }
}

export function asText(value: unknown): string | undefined {
  return typeof value === "string" && value !== "" ? value : undefined;
}

export function asTexts(value: unknown): string[] {
  return [value].flat().filter((item) => typeof item === "string");
}

export function asDate(value: unknown): Date | undefined {
  const epochMs = readTimestamp(value);
  return epochMs === undefined ? undefined : new Date(Math.round(epochMs));
}
