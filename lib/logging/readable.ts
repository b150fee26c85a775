import { inspect, styleText } from "node:util";

type Style = Parameters<typeof styleText>[0];

const ONE_LINE = { breakLength: Infinity, compact: true, depth: 8 };

const LEVELS: Record<number, [label: string, style: Style]> = {
  10: ["TRACE", "gray"],
  20: ["DEBUG", "gray"],
  30: ["INFO ", "green"],
  40: ["WARN ", "yellow"],
  50: ["ERROR", "red"],
  60: ["FATAL", "red"],
};

interface LoggedError {
  type?: unknown;
  message?: unknown;
  stack?: unknown;
  cause?: LoggedError | null;
  errors?: unknown;
}

/** One of pino's JSON lines, for a person at a terminal. A caller's fields may have replaced any part of it. */
export function toReadable(line: Record<string, unknown>): string {
  const { level, time: _time, msg, err, pid: _pid, hostname: _hostname, ...fields } = line;
  const [label, style] = (typeof level === "number" && LEVELS[level]) || [word(level), "gray"];
  const hasTrace = typeof (err as LoggedError | null | undefined)?.stack === "string";
  const pairs = Object.entries(hasTrace ? fields : { ...fields, err })
    .filter(([, value]) => value !== undefined)
    .map(([name, value]) => ` ${styleText("gray", `${word(name)}=`)}${word(value)}`);
  const trace = hasTrace ? traceOf(err as LoggedError).map((frame) => `    ${printable(frame)}\n`) : [];
  const message = typeof msg === "string" ? ` ${printable(msg)}` : msg === undefined ? "" : ` ${word(msg)}`;
  return `${styleText("gray", clock())} ${styleText(style, label)}${message}${pairs.join("")}\n${trace.join("")}`;
}

/** Local time, since the reader is at this machine. */
function clock(): string {
  const now = new Date();
  return `${now.toTimeString().slice(0, 8)}.${String(now.getMilliseconds()).padStart(3, "0")}`;
}

function traceOf({ type, message, stack, cause, errors }: LoggedError, lead = ""): string[] {
  const own = typeof stack === "string" && stack !== "" ? stack : `${String(type)}: ${String(message)}`;
  const reasons = [cause, errors].flat().filter((reason) => typeof reason === "object" && reason !== null);
  return [...(lead + own).split("\n"), ...reasons.flatMap((reason) => traceOf(reason, "caused by "))];
}

function word(value: unknown): string {
  if (typeof value === "string") return /^[\w:@./-]+$/.test(value) ? value : printable(JSON.stringify(value));
  return typeof value === "bigint" ? String(value) : printable(inspect(value, ONE_LINE));
}

/** Text from a job must not be able to start a line of its own, or to steer the terminal. */
export function printable(text: string): string {
  return text.replaceAll(/\p{Cc}/gu, (control) =>
    control === "\n" ? "\\n" : `\\x${control.charCodeAt(0).toString(16).padStart(2, "0")}`,
  );
}
