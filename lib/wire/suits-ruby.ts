import { isMailJob, isWrapper, MAIL_JOB } from "./active-job.js";
import { MAX_DEPTH } from "./encode.js";
import type { Decoded, Payload } from "./payload.js";
import { scanValue } from "./scan.js";

/**
 * Whether a job that Node can read is safe in `retry` and `dead` as it is. Ruby's scheduler pops an entry before it
 * parses it, so one that it refuses would vanish, and one that the Web UI cannot show breaks the page for everyone.
 */
export function suitsRuby({ job, text }: Decoded): boolean {
  return scanValue(text, 0).depth <= MAX_DEPTH && !hasHalfPair(text) && !hasInfinity(text) && isDisplayable(job);
}

function hasHalfPair(text: string): boolean {
  return /\\ud[89a-f]/i.test(text) && /\\ud[89a-f]/i.test(text.replaceAll(/\\\\|\\ud[89ab]..\\ud[c-f]../gi, " "));
}

/** Ruby reads `1e999` as Infinity, and then cannot write it. */
function hasInfinity(text: string): boolean {
  let found = false;
  if (/[:,[\s]-?\d+(?:\.\d+)?e\+?\d{3}/i.test(text))
    JSON.parse(text, (_, value: unknown) => void (found ||= value === Infinity || value === -Infinity));
  return found;
}

/** The Web UI reaches into the arguments of Active Jobs and of encrypted jobs, and trusts their shape. */
function isDisplayable(job: Payload): boolean {
  if (!isWrapper(job.class)) return (job.encrypt ?? false) === false || job.args.length > 0;
  if (job.wrapped === undefined) return !isMailJob(job.args[0]);
  const args = (job.args[0] as { arguments?: unknown } | null | undefined)?.arguments;
  if (!Array.isArray(args)) return false;
  return job.wrapped !== MAIL_JOB || (args[3] as object | null)?.constructor === Object;
}
