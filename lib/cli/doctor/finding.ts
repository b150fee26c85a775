export interface Finding {
  /** A problem loses or strands jobs, and makes the exit status 1. A warning may be as intended. */
  readonly severity: "problem" | "warning";
  readonly message: string;
  readonly fix: string;
}

export function problem(message: string, fix: string): Finding {
  return { severity: "problem", message, fix };
}

export function warning(message: string, fix: string): Finding {
  return { severity: "warning", message, fix };
}

const MOST_LISTED = 5;

export function listOf(names: readonly string[]): string {
  const rest = names.length - MOST_LISTED;
  return `${names.slice(0, MOST_LISTED).join(", ")}${rest > 0 ? ` and ${rest} more` : ""}`;
}
