import type { Settings } from "./settings.js";
import { describeTarget } from "./target.js";

export type RedisFault =
  /** No connection, or no answer on it. It may pass. */
  | "unavailable"
  /** The credentials, db or certificate are wrong. It will not pass by itself. */
  | "misconfigured"
  /** Redis answered with an error. */
  | "refused";

export class RedisError extends Error {
  override name = "RedisError";

  constructor(
    message: string,
    readonly fault: RedisFault,
    /** True when the command was sent and its answer never came. */
    readonly mayHaveRun: boolean,
  ) {
    super(message);
  }
}

const CAUSES: readonly [pattern: RegExp, fault: RedisFault, advice: string][] = [
  [
    /^WRONGPASS|^NOAUTH|^ERR AUTH|invalid password/i,
    "misconfigured",
    "Check the user and password in the Redis URL or options.",
  ],
  [
    /DB index is out of range|SELECT is not allowed/,
    "misconfigured",
    "Use a db number that this server has. Redis Cluster is not supported.",
  ],
  [
    /certificate|CERT_/i,
    "misconfigured",
    "To trust its authority, pass redis.tls.ca, or name the file in NODE_EXTRA_CA_CERTS.",
  ],
  [
    /wrong version number|packet length too long/,
    "misconfigured",
    "It does not speak TLS there. Use redis://, not rediss://.",
  ],
  [
    /^MOVED|^CROSSSLOT|^CLUSTERDOWN/,
    "misconfigured",
    "It is part of a Redis Cluster, on which Sidekiq does not run. Use a single primary.",
  ],
  [/^NOPERM/, "refused", "The user needs the ACL +@all -@dangerous +info ~*."],
  [/^OOM/, "refused", "It is at its maxmemory. Let the workers drain it, or raise the limit."],
  [/^READONLY|^UNBLOCKED|^MASTERDOWN|on readonly replica/, "unavailable", "It is not the primary."],
  [/^LOADING/, "unavailable", "It is still starting."],
  [/^BUSY |^MISCONF|^NOREPLICAS|max number of clients/, "unavailable", "It takes no jobs until that is over."],
  [
    /ECONNREFUSED|ENOENT|ENOTFOUND/,
    "unavailable",
    "Check that it is running, and that REDIS_URL or the redis option points to it.",
  ],
];

/** `stage` is how far the command got: not onto a connection, onto one that then failed, or to an error reply. */
export function explain(cause: unknown, settings: Settings, stage: "connecting" | "sent" | "answered"): RedisError {
  const { message, code } = cause as Partial<NodeJS.ErrnoException>;
  const reason = (message || code || String(cause)).trim().replace(/\.$/, "");
  const [, known, advice = stage === "connecting" ? guessAtTls(reason, settings) : undefined] =
    CAUSES.find(([pattern]) => pattern.test(reason)) ?? [];
  const opening = { connecting: "Cannot connect to", sent: "Lost the connection to", answered: "Refused by" }[stage];
  const fault = known ?? (cause instanceof RedisError ? cause.fault : stage === "answered" ? "refused" : "unavailable");
  const hint = advice && !reason.includes(advice.slice(0, -1)) ? ` ${advice}` : "";
  return new RedisError(`${opening} Redis at ${describeTarget(settings)}: ${reason}.${hint}`, fault, stage === "sent");
}

/** Neither side of a mismatch can read the other, so all that shows is a hang-up or silence. */
function guessAtTls(reason: string, { tls, sentinel }: Settings): string | undefined {
  if (sentinel) return undefined;
  if (tls) return /no answer|disconnected before/.test(reason) ? "If it has no TLS, use redis://." : undefined;
  return /ECONNRESET|closed unexpectedly/.test(reason) ? "If it expects TLS, use rediss://." : undefined;
}
