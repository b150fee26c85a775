import { inflateSync } from "node:zlib";
import { currentRequestId } from "../wire/current-attributes.js";
import { latencyOf } from "../wire/timestamps.js";
import { displayArgsJson, displayOf, type Display } from "./display.js";
import { asDate, asText, asTexts, parseFields, type Fields } from "./fields.js";

const LONGEST_BACKTRACE = 4 * 1024 * 1024;

/** A job as it was when it was read. Nothing here throws, whatever the bytes hold. */
export class JobRecord {
  readonly #queue: string | undefined;
  #value: string | undefined;
  #item: Fields | undefined;
  #display: Display | undefined;

  constructor(
    /** What Redis holds, byte for byte. */
    readonly bytes: Buffer,
    queue?: string,
  ) {
    this.#queue = queue;
  }

  /** The payload as text. */
  get value(): string {
    return (this.#value ??= this.bytes.toString());
  }

  /** The payload's fields, or none if it is not a JSON object. */
  get item(): Fields {
    return (this.#item ??= parseFields(this.value));
  }

  /** Whether it has a class and a list of arguments, without which no worker can run it. */
  get isReadable(): boolean {
    return this.klass !== undefined && Array.isArray(this.item.args);
  }

  get jid(): string | undefined {
    return asText(this.item.jid);
  }

  get klass(): string | undefined {
    return asText(this.item.class);
  }

  get args(): readonly unknown[] {
    return Array.isArray(this.item.args) ? this.item.args : [];
  }

  get queue(): string | undefined {
    return this.#queue ?? asText(this.item.queue);
  }

  /** The real name of an Active Job, a mail or a method call, and otherwise the class. */
  get displayClass(): string {
    return this.#shown.name;
  }

  /** The arguments without a wrapper's own, and with encrypted ones hidden. */
  get displayArgs(): readonly unknown[] {
    return this.#shown.args;
  }

  get displayArgsJson(): string {
    return displayArgsJson(this.value, this.args, this.displayArgs);
  }

  get tags(): string[] {
    return asTexts(this.item.tags);
  }

  get requestId(): string | undefined {
    return asText(this.item.request_id) ?? currentRequestId(this.item);
  }

  get parentJid(): string | undefined {
    return asText(this.item.parent_jid);
  }

  get createdAt(): Date | undefined {
    return asDate(this.item.created_at);
  }

  get enqueuedAt(): Date | undefined {
    return asDate(this.item.enqueued_at);
  }

  /** The first failure. */
  get failedAt(): Date | undefined {
    return asDate(this.item.failed_at);
  }

  /** The latest failure, if there has been more than one. */
  get retriedAt(): Date | undefined {
    return asDate(this.item.retried_at);
  }

  /** Seconds since it entered its queue. */
  get latency(): number {
    return latencyOf(this.item);
  }

  /** 0 after the first failure. */
  get retryCount(): number | undefined {
    return Number.isSafeInteger(this.item.retry_count) ? (this.item.retry_count as number) : undefined;
  }

  get errorClass(): string | undefined {
    return asText(this.item.error_class);
  }

  get errorMessage(): string | undefined {
    return asText(this.item.error_message);
  }

  /** Only a job with the `backtrace` option keeps one. */
  get errorBacktrace(): string[] {
    const { error_backtrace: stored } = this.item;
    if (typeof stored !== "string") return asTexts(stored);
    try {
      const json = inflateSync(Buffer.from(stored, "base64"), { maxOutputLength: LONGEST_BACKTRACE });
      return asTexts(JSON.parse(json.toString()));
    } catch {
      return [];
    }
  }

  get #shown(): Display {
    return (this.#display ??= displayOf(this.item, this.klass ?? "(not a job)", this.args));
  }
}
