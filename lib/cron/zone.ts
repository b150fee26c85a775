import { Flaw } from "./fields.js";

/** How far a zone's wall clock is ahead of UTC at an instant. Both are in milliseconds. */
export type OffsetAt = (instant: number) => number;

/** The zones of three letters. Intl takes more, and would place BST in Bangladesh. */
const SHORT_NAMES = /^(GMT|UCT|CET|EET|MET|WET|EST|MST|HST|PRC|ROC|ROK)$/i;

/** An Intl format is slow to make, and holds much memory. */
const zones = new Map<string, OffsetAt>();

export function zoneNamed(name: string): OffsetAt {
  return zones.get(name) ?? zones.set(name, loadZone(name)).get(name)!;
}

function loadZone(name: string): OffsetAt {
  const fixed = /^UTC$/i.test(name) ? 0 : readOffset(name);
  if (fixed !== undefined) return () => fixed;

  const refusal = new Flaw(
    `"${name}" is not a time zone. Use a name such as Europe/Paris, or an offset such as +09:00`,
  );
  if (name.length === 3 && !SHORT_NAMES.test(name)) throw refusal;
  try {
    const format = new Intl.DateTimeFormat("en-US", { timeZone: name, timeZoneName: "longOffset" });
    return (instant) => readOffset(format.format(instant).split("GMT")[1]!) ?? 0;
  } catch {
    throw refusal;
  }
}

function readOffset(text: string): number | undefined {
  const [, sign, hours, minutes] = /^([+-])([01]\d|2[0-3]):?([0-5]\d)$/.exec(text) ?? [];
  if (sign === undefined) return undefined;
  return (sign === "-" ? -1 : 1) * (Number(hours) * 60 + Number(minutes)) * 60_000;
}
