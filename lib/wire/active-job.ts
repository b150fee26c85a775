/** How Active Job wraps a call in a Sidekiq payload. Rails 6.1, 7 and 8 agree on all of it. */

import { MAX_DEPTH } from "./encode.js";
import type { Payload } from "./payload.js";

/** Every Sidekiq runs the first, and Sidekiq 8 writes the second. */
export const WRAPPERS = [
  "ActiveJob::QueueAdapters::SidekiqAdapter::JobWrapper",
  "Sidekiq::ActiveJob::Wrapper",
] as const;

/** The keys by which Active Job marks what JSON cannot say. */
export const MARKS = {
  globalId: "_aj_globalid",
  serializer: "_aj_serialized",
  symbolKeys: "_aj_symbol_keys",
  keywords: "_aj_ruby2_keywords",
  indifferent: "_aj_hash_with_indifferent_access",
} as const;

export const MAIL_JOB = "ActionMailer::MailDeliveryJob";

/** Before Rails 6, mail went through another class. */
export function isMailJob(name: unknown): boolean {
  return name === MAIL_JOB || name === "ActionMailer::DeliveryJob";
}

/** `UserMailer#welcome`, if this Active Job delivers a mail. */
export function mailName(name: unknown, [mailer, action]: readonly unknown[]): string | undefined {
  return isMailJob(name) && typeof mailer === "string" && typeof action === "string"
    ? `${mailer}#${action}`
    : undefined;
}

export const SERIALIZERS = "ActiveJob::Serializers::";

const ALL_MARKS = new Set<string>(Object.values(MARKS));

export function isMark(key: string): boolean {
  return ALL_MARKS.has(key);
}

/** The one argument of a wrapper. */
export interface Envelope {
  readonly job_class: string;
  readonly arguments: readonly unknown[];
}

export function isWrapper(name: string): boolean {
  return name === WRAPPERS[0] || name === WRAPPERS[1];
}

/** The name of the Active Job class that a payload wraps, if it wraps one. */
export function wrappedName(job: Payload): string | undefined {
  const { wrapped } = job;
  return typeof wrapped === "string" && isWrapper(job.class) ? wrapped : undefined;
}

/** Gives a decoded payload the arguments of the call that it wraps, as plain JSON. The envelope moves to `active_job`. */
export function unwrap(job: Payload): void {
  const envelope = job.args[0] as Partial<Envelope> | null | undefined;
  if (!Array.isArray(envelope?.arguments)) return;
  job.active_job = envelope;
  job.args = plainArguments(envelope.arguments);
}

/** Without the marks that tell Ruby their types. */
export function plainArguments(args: readonly unknown[]): unknown[] {
  return args.map((argument) => plain(argument, 0));
}

function plain(value: unknown, depth: number): unknown {
  if (typeof value !== "object" || value === null || depth > MAX_DEPTH) return value;
  if (Array.isArray(value)) return value.map((item) => plain(item, depth + 1));

  const fields = value as Record<string, unknown>;
  if (MARKS.globalId in fields) return fields[MARKS.globalId];
  const serializer = fields[MARKS.serializer];
  if (typeof serializer === "string" && serializer.startsWith(SERIALIZERS) && "value" in fields) return fields.value;
  const members = Object.entries(fields).filter(([key]) => !isMark(key));
  return Object.fromEntries(members.map(([key, member]) => [key, plain(member, depth + 1)]));
}
