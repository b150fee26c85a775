import { styleText } from "node:util";

type Style = Parameters<typeof styleText>[0];

const LEVELS: Record<number, [label: string, style: Style]> = {
  10: ["TRACE", "gray"],
  20: ["DEBUG", "gray"],
  30: ["INFO ", "green"],
  40: ["WARN ", "yellow"],
  50: ["ERROR", "red"],
  60: ["FATAL", "red"],
};

interface Line {
  level: number;
  time: number;
  msg?: unknown;
  err?: { stack?: unknown };
  [field: string]: unknown;
}

/** One of pino's JSON lines, for a person at a terminal. */
export function toReadable(line: Record<string, unknown>): string {
  const { level, time, msg, err, pid: _pid, hostname: _hostname, ...fields } = line as Line;
  const [label, style] = LEVELS[level] ?? [String(level), "gray"];
  const stack = typeof err?.stack === "string" ? err.stack : undefined;
  const pairs = Object.entries(stack === undefined ? { ...fields, err } : fields)
    .filter(([, value]) => value !== undefined)
    .map(([name, value]) => ` ${styleText("gray", `${word(name)}=`)}${word(value)}`);
  const trace = stack?.split("\n").map((frame) => `    ${printable(frame)}\n`) ?? [];
  const clock = new Date(time).toISOString().slice(11, 23);
  const message = typeof msg === "string" ? printable(msg) : word(msg ?? "");
  return `${styleText("gray", clock)} ${styleText(style, label)} ${message}${pairs.join("")}\n${trace.join("")}`;
}

function word(value: unknown): string {
  return typeof value === "string" && /^[\w:@./-]+$/.test(value) ? value : printable(JSON.stringify(value));
}

/** Text from a job must not be able to start a line of its own, or to steer the terminal. */
export function printable(text: string): string {
  return text.replaceAll(/\p{Cc}/gu, (control) =>
    control === "\n" ? "\\n" : `\\x${control.charCodeAt(0).toString(16).padStart(2, "0")}`,
  );
}
