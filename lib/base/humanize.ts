/** Figures and text as people read them. */

/** Made on first use, and once, since making a format costs far more than using it. */
let counts: Intl.NumberFormat | undefined;

export function formatCount(count: number): string {
  return (counts ??= new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 })).format(count);
}

/** "1 job", "1,200 jobs". */
export function plural(count: number, one: string, many: string = `${one}s`): string {
  return `${formatCount(count)} ${count === 1 ? one : many}`;
}

const SPANS = [
  { unit: "d", seconds: 86_400 },
  { unit: "h", seconds: 3_600 },
  { unit: "m", seconds: 60 },
  { unit: "s", seconds: 1 },
];

/** "40ms", "2.5s", "3m 20s", "2d 4h". */
export function formatSpan(milliseconds: number): string {
  if (milliseconds < 999.5) return `${Math.round(Math.max(0, milliseconds))}ms`;
  if (milliseconds < 10_000) return `${Number((milliseconds / 1000).toFixed(1))}s`;
  const total = Math.round(milliseconds / 1000);
  const index = SPANS.findIndex(({ seconds }) => total >= seconds);
  const [major, minor] = [SPANS[index]!, SPANS[index + 1]];
  const rest = minor ? Math.floor((total % major.seconds) / minor.seconds) : 0;
  return `${Math.floor(total / major.seconds)}${major.unit}${rest > 0 ? ` ${rest}${minor!.unit}` : ""}`;
}

export function formatBytes(bytes: number): string {
  const power = Math.min(3, Math.floor(Math.log2(Math.max(bytes, 1)) / 10));
  const amount = bytes / 1024 ** power;
  return `${Number(amount.toFixed(amount < 10 ? 1 : 0))} ${["B", "KB", "MB", "GB"][power]}`;
}

/** At most `longest` characters, of which the last is "…" if any were cut. */
export function clip(text: string, longest: number = 200): string {
  return (text.length > longest ? `${text.slice(0, longest - 1)}…` : text).toWellFormed();
}
