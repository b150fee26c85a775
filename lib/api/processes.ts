import { readHeartbeats, readWork, signal, type Heartbeat } from "../redis/admin/processes.js";
import { handedBack } from "../redis/ruby/keys.js";
import { fieldToken } from "../wire/edit.js";
import { asDate, asFields, asText, asTexts, NO_FIELDS, parseFields, type Fields } from "./fields.js";
import { JobRecord } from "./job-record.js";
import { connectionOf, type Source } from "./source.js";

/** A worker, Ruby's or Node's, as of its last heartbeat. It obeys `quiet` and `stop` at its next one. */
export class Process {
  readonly identity: string;
  readonly runtime: "node" | "ruby";
  readonly hostname: string;
  readonly pid: number | undefined;
  readonly tag: string | undefined;
  readonly labels: readonly string[];
  /** Of Sidekiq or of ts-sidekiq. Sidekiq 6 does not say. */
  readonly version: string | undefined;
  readonly queues: readonly string[];
  /** By queue. 0 where the order is strict. */
  readonly weights: Readonly<Record<string, number>>;
  readonly concurrency: number;
  readonly busy: number;
  /** Memory, in kilobytes. */
  readonly rss: number;
  /** A round trip to Redis, in microseconds. */
  readonly rttUs: number;
  readonly startedAt: Date | undefined;
  readonly beat: Date | undefined;
  /** It runs inside an application's own process. */
  readonly isEmbedded: boolean;
  /** It takes no more jobs. */
  readonly isStopping: boolean;
  readonly #source: Source;
  #served: ReadonlySet<string> | undefined;

  /** @internal */
  constructor({ identity, fields }: Heartbeat, source: Source) {
    const info = parseFields(fields.info ?? "");
    const labels = asTexts(info.labels);
    this.identity = identity;
    this.runtime = labels.includes("ts-sidekiq") ? "node" : "ruby";
    this.hostname = asText(info.hostname) ?? identity;
    this.pid = typeof info.pid === "number" ? info.pid : undefined;
    this.tag = asText(info.tag);
    this.labels = labels.filter((label) => label !== "ts-sidekiq");
    this.version = asText(info.version);
    this.weights = weightsOf(info);
    this.queues = [...new Set([...asTexts(info.queues), ...Object.keys(this.weights)])];
    this.concurrency = Number(fields.concurrency) || (typeof info.concurrency === "number" ? info.concurrency : 0);
    this.busy = Number(fields.busy) || 0;
    this.rss = Number(fields.rss) || 0;
    this.rttUs = Number(fields.rtt_us) || 0;
    this.startedAt = asDate(info.started_at);
    this.beat = asDate(fields.beat);
    this.isEmbedded = info.embedded === true;
    this.isStopping = fields.quiet === "true";
    this.#source = source;
  }

  /** An embedded Sidekiq would pass the signal to the application around it, so Sidekiq's API refuses to send one. */
  get takesSignals(): boolean {
    return this.runtime === "node" || !this.isEmbedded;
  }

  /** Whether it is taking jobs from this queue. */
  serves(queue: string): boolean {
    this.#served ??= new Set(
      this.queues.flatMap((name) => (this.runtime === "node" ? [name, handedBack(name)] : name)),
    );
    return !this.isStopping && this.#served.has(queue);
  }

  /** It finishes its jobs and takes no more. Only a restart undoes this. */
  quiet(): Promise<void> {
    return this.#signal("TSTP");
  }

  stop(): Promise<void> {
    return this.#signal("TERM");
  }

  /** It logs what it is running. */
  dumpThreads(): Promise<void> {
    return this.#signal("TTIN");
  }

  async #signal(name: "TSTP" | "TERM" | "TTIN"): Promise<void> {
    if (!this.takesSignals)
      throw new Error(`${this.identity} is embedded in a Ruby application, which alone can quiet or stop it`);
    await signal(connectionOf(this.#source), this.identity, name);
  }
}

function weightsOf(info: Fields): Record<string, number> {
  const capsules = Object.values(asFields(info.capsules)).map((capsule) => asFields(capsule).weights);
  const weights = [info.weights, capsules].flat().flatMap((some) => Object.entries(asFields(some)));
  return Object.fromEntries(weights.map(([queue, weight]) => [queue, typeof weight === "number" ? weight : 0]));
}

/** The workers that have been heard from in the last minute, in order of identity. */
export class ProcessSet implements AsyncIterable<Process> {
  readonly #source: Source;

  constructor(source: Source = {}) {
    this.#source = source;
  }

  async all(): Promise<Process[]> {
    return (await readHeartbeats(connectionOf(this.#source))).map((beat) => new Process(beat, this.#source));
  }

  async *[Symbol.asyncIterator](): AsyncGenerator<Process> {
    yield* await this.all();
  }

  async get(identity: string): Promise<Process | undefined> {
    return (await this.all()).find((process) => process.identity === identity);
  }

  async size(): Promise<number> {
    return (await this.all()).length;
  }

  async totalConcurrency(): Promise<number> {
    return (await this.all()).reduce((sum, { concurrency }) => sum + concurrency, 0);
  }

  /** In kilobytes. */
  async totalRss(): Promise<number> {
    return (await this.all()).reduce((sum, { rss }) => sum + rss, 0);
  }
}

export interface Work {
  readonly processId: string;
  readonly threadId: string;
  readonly queue: string | undefined;
  readonly runAt: Date | undefined;
  readonly job: JobRecord;
}

/** The jobs that were running at each process's last heartbeat, longest first. A short job may never show. */
export class WorkSet implements AsyncIterable<Work> {
  readonly #source: Source;

  constructor(source: Source = {}) {
    this.#source = source;
  }

  async all(): Promise<Work[]> {
    const connection = connectionOf(this.#source);
    const byProcess = await Promise.all(
      (await readHeartbeats(connection)).map(async ({ identity }) =>
        (await readWork(connection, identity)).map(([threadId, record]) => workOf(identity, threadId, record)),
      ),
    );
    return byProcess.flat().toSorted((one, other) => Number(one.runAt ?? 0) - Number(other.runAt ?? 0));
  }

  async *[Symbol.asyncIterator](): AsyncGenerator<Work> {
    yield* await this.all();
  }

  async size(): Promise<number> {
    return (await new ProcessSet(this.#source).all()).reduce((sum, { busy }) => sum + busy, 0);
  }

  async findWork(jid: string): Promise<Work | undefined> {
    return (await this.all()).find(({ job }) => job.jid === jid);
  }
}

function workOf(processId: string, threadId: string, record: string): Work {
  const fields = parseFields(record);
  const queue = asText(fields.queue);
  const payload = asText(fields.payload) ?? (fields === NO_FIELDS ? record : (fieldToken(record, "payload") ?? record));
  return { processId, threadId, queue, runAt: asDate(fields.run_at), job: new JobRecord(Buffer.from(payload), queue) };
}
