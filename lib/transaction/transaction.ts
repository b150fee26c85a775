import { config } from "../client/config.js";
import { keepTrackOf } from "../client/enqueue.js";
import { PushError } from "../client/errors.js";
import type { Outbox, Push } from "../client/push.js";
import { currentScope, type Scope } from "../logging/scope.js";
import type { Holder } from "../results/job-run.js";
import { resultTtlOf } from "../results/mark.js";
import { editFields } from "../wire/edit.js";
import { timestampToken } from "../wire/timestamps.js";
import type { Jid } from "../wire/values.js";
import { HeldJobError, JobDroppedError, ReleaseError } from "./errors.js";

/** A job that was held for longer gets a new `enqueued_at`, or the hold would count as its queue's latency. */
const NOTICEABLE_MS = 50;

interface Held {
  readonly push: Push;
  readonly since: number;
  send(): Promise<Jid | null>;
  answer?: Promise<Jid | null>;
}

/** The pushes of one `enqueueOnSuccess`. Those that it releases go to the outbox around it, if there is one. */
export class Transaction implements Holder {
  #state: "open" | "released" | "dropped" = "open";
  #held: Held[] = [];
  #failure: unknown;
  #end!: () => void;
  readonly #ended = new Promise<void>((resolve) => (this.#end = resolve));
  /** The jobs that someone may wait for. */
  readonly #dispatched = new Map<Jid, Held>();

  constructor(private readonly around: Scope) {}

  /** Work that `action` left running can push after it has ended, and shares the fate of the rest. */
  readonly take: Outbox = (push, deliver) => {
    const { outbox } = this.around;
    const send = outbox ? () => outbox(push, deliver) : deliver;
    if (this.#state === "released") return send();
    if (this.#state === "dropped") return Promise.reject(this.#dropped(push));

    const held = { push, since: Date.now(), send };
    this.#held.push(held);
    if (resultTtlOf(push.job) !== undefined) this.#dispatched.set(push.jid, held);
    return Promise.resolve(push.jid);
  };

  drop(failure: unknown): void {
    this.#failure = failure;
    this.#close("dropped");
  }

  release<T>(value: T): Promise<T> {
    return keepTrackOf(sendAll(this.#close("released"), value));
  }

  async follow(jid: Jid): Promise<Jid> {
    const held = this.#dispatched.get(jid);
    if (held && this.#state === "open" && this.#encloses(currentScope())) {
      throw new HeldJobError(
        `${held.push.job.class} is held by enqueueOnSuccess until its function resolves, so it cannot be waited for, ` +
          "read or cancelled inside that function. Return the run from it, and use that afterwards.",
      );
    }
    if (held) await this.#ended;
    if (held && this.#state === "dropped") throw this.#dropped(held.push);
    const pushed = (await held?.answer) ?? jid;
    return this.around.holder?.follow(pushed) ?? pushed;
  }

  #close(state: "released" | "dropped"): Held[] {
    this.#state = state;
    this.#end();
    return this.#held.splice(0);
  }

  #encloses({ holder }: Scope): boolean {
    return holder === this || (holder instanceof Transaction && this.#encloses(holder.around));
  }

  #dropped({ job }: Push): JobDroppedError {
    const message = `${job.class} was not pushed, because it was enqueued beneath an enqueueOnSuccess whose function threw`;
    return new JobDroppedError(message, { cause: this.#failure });
  }
}

/** Sends them all in this tick, so that they keep their order and come before any later push. */
async function sendAll<T>(all: readonly Held[], value: T): Promise<T> {
  const now = Date.now();
  const enqueuedAt = timestampToken(now, config.timestamps ?? "seconds");
  let previous: Promise<unknown> | undefined;
  for (const held of all) {
    const { push, since } = held;
    if (push.dueAt === undefined && now - since > NOTICEABLE_MS)
      push.text = editFields(push.text, { enqueued_at: enqueuedAt });
    // In the inline test mode a push is the whole job, and those run one after another.
    held.answer = previous ? previous.then(() => held.send()) : held.send();
    if (push.client.isFaked) previous = held.answer;
  }

  const answers = await Promise.allSettled(all.map(({ answer }) => answer!));
  const errors = answers.flatMap((answer) => (answer.status === "rejected" ? [answer.reason as unknown] : []));
  if (errors.length === 0) return value;
  if (!errors.every((error) => error instanceof PushError)) throw errors.find((error) => !(error instanceof PushError));

  const failed = all.filter((_, index) => answers[index]!.status === "rejected");
  let retried: Promise<T> | undefined;
  throw new ReleaseError(errors, all.length, value, () => (retried ??= keepTrackOf(sendAll(failed, value))));
}
