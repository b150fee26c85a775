import type { Logger } from "pino";
import type { Client } from "../client/client.js";
import { tagsOf } from "../logging/context.js";
import { LOG_LEVELS } from "../logging/default-logger.js";
import { baseLogger, loggerFor } from "../logging/logger.js";
import { currentScope, withScope, type Scope } from "../logging/scope.js";
import type { Claim } from "../redis/exchange.js";
import { unwrap, wrappedName } from "../wire/active-job.js";
import { className } from "../wire/display.js";
import type { Decoded, Payload } from "../wire/payload.js";
import type { Jid } from "../wire/values.js";
import type { Definition } from "./definition.js";
import type { Outcome } from "./outcome.js";

declare module "../logging/scope.js" {
  interface Scope {
    readonly run?: Run;
  }
}

export interface JobContext {
  readonly jid: Jid;
  /** The queue it was fetched from. */
  readonly queue: string;
  /** 1 on the first run, and one more for each retry. */
  readonly attempt: number;
  /** The whole job as it arrived. Changing it changes nothing in Redis. */
  readonly payload: Readonly<Payload>;
  readonly logger: Logger;
  /** Aborts when the job should stop: at its timeout, or when its worker must let go of it. */
  readonly signal: AbortSignal;
}

/** The job that this code runs beneath, if any. */
export function currentJob(): JobContext | undefined {
  return currentScope().run;
}

/** What a run can ask of whatever is running it: a worker, a test mode, or the command line. */
export interface Host {
  readonly client: Client;
  /** Aborts when the host has begun to stop. */
  readonly stopping: AbortSignal;
  /** Lets another job use this run's slot, until the function that it gives is called. */
  lendSlot(run: Run): () => void;
}

/** One attempt at one job. Jobs see it as a JobContext, and the rest is for features. */
export abstract class Run implements JobContext {
  readonly payload: Payload;
  /** The payload as it was fetched. */
  readonly text: string;
  /** What the handler runs in. A feature may extend it while it admits the run. */
  scope: Scope;
  /** When the handler was called, by `performance.now()`. */
  startedAt: number | undefined;
  /** Whether the handler is running, which it may be after the run has ended, as after a timeout. */
  isPerforming = false;
  /** How a worker holds the job. Absent in the test modes. */
  claim: Claim | undefined;

  protected endListeners: ((outcome: Outcome) => void)[] | undefined;

  #logger: Logger | undefined;
  #controller: AbortController | undefined;

  constructor(
    readonly host: Host,
    decoded: Decoded,
    readonly queue: string,
    /** Absent when this worker lacks the class. A feature may supply one while it admits the run. */
    public definition: Definition | undefined,
  ) {
    const job = (this.payload = decoded.job);
    this.text = decoded.text;
    if (definition && wrappedName(job) !== undefined) unwrap(job);
    const labels: Record<string, unknown> = {
      jid: job.jid,
      class: className(job),
      queue,
      parent_jid: job.parent_jid,
    };
    if (definition?.whole) labels.method = job.args[0];
    this.scope = {
      tags: tagsOf(job),
      labels,
      logger: loggerAt(job.log_level ?? definition?.options.logLevel),
      client: host.client,
      run: this,
    };
  }

  get jid(): Jid {
    return this.payload.jid;
  }

  get attempt(): number {
    const count = this.payload.retry_count;
    return typeof count === "number" ? count + 2 : 1;
  }

  // The logger and the signal each cost more than the rest of a quick job, so they are made on demand.
  get logger(): Logger {
    return (this.#logger ??= loggerFor(this.scope));
  }

  get signal(): AbortSignal {
    return (this.#controller ??= new AbortController()).signal;
  }

  abort(reason: Error): void {
    withScope(this.scope, () => (this.#controller ??= new AbortController()).abort(reason));
  }

  /** For code that wraps the handler, which may never return. A plugin has `ended`. */
  onEnded(listener: (outcome: Outcome) => void): void {
    (this.endListeners ??= []).push(listener);
  }

  /** Whether its outcome is decided. The first of the handler's end, `fail`, `end` and `abandon` decides it. */
  abstract readonly hasEnded: boolean;

  /** The run's `timeout` does not pass until the function that this gives is called, and then it begins anew. */
  abstract suspendTimeout(): () => void;

  /** Fails the run now, by its retry policy. The handler keeps its slot until it returns. */
  abstract fail(error: Error): void;

  /** Ends the run now. The handler keeps its slot until it returns. */
  abstract end(outcome: Outcome): void;

  /** Ends the run now and frees its slot, for a handler that is never going to return. */
  abstract abandon(outcome: Outcome): void;
}

/** `log_level` is Ruby's to write too, in its own spelling. */
function loggerAt(given: unknown): Logger | undefined {
  if (typeof given !== "string") return undefined;
  const level = given.toLowerCase();
  return LOG_LEVELS.includes(level) ? baseLogger().child({}, { level }) : undefined;
}
