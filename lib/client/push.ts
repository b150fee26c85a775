/** A job on its way out, and the seams where features take part in that. */

import type { Entry, PushEffects, Witness } from "../redis/push.js";
import type { Payload } from "../wire/payload.js";
import type { Jid } from "../wire/values.js";
import type { Client } from "./client.js";

declare module "../logging/scope.js" {
  interface Scope {
    /** Where pushes go that name no client: inside a job, the Redis it came from. */
    readonly client?: Client;
    /** Hears of each push made here before middleware does, and may answer in its place. */
    readonly gate?: Gate;
    /** Take part in every push made here, before the job's own hooks. */
    readonly pushHooks?: readonly PushHook[];
    /** Takes the pushes made here, and sends them when it sees fit. */
    readonly outbox?: Outbox;
  }
}

/** Runs after middleware and before encoding. It may change the job and when it is due, and add effects. */
export type PushHook = (push: Push) => void;

export type Gate = (
  call: { readonly client: Client; readonly template: Template; readonly args: readonly unknown[] },
  proceed: (template: Template) => Promise<Jid | null>,
) => Promise<Jid | null>;

export type Outbox = (push: Push, send: () => Promise<Jid | null>) => Promise<Jid | null>;

/** What is the same for every job that one handle pushes. */
export interface Template {
  /** The payload's fields other than `args` and `jid`. */
  readonly fields: { readonly class: string; readonly queue: string; readonly [field: string]: unknown };
  readonly hooks?: readonly PushHook[];
  /** Whether a push that a guard stops resolves to the stand-in's jid, instead of null. */
  readonly takesStandIn?: boolean;
  /** The definition behind the handle, which the test modes run. */
  readonly origin?: object;
  /** More fields for the "queued for later execution" line. */
  readonly logFields?: Readonly<Record<string, unknown>>;
}

export interface PushWitness extends Witness {
  /** The push is on its way to the back end, which will give this answer. */
  sent(push: Push, answer: Promise<Jid | null>): void;
}

export class Push implements Entry {
  front = false;
  effects: PushEffects | undefined;
  witness: PushWitness | undefined;
  /** The encoded payload, from the moment that the hooks have run. */
  text = "";
  /** The job that stands in for this one, once a guard has stopped it. */
  standIn: Jid | undefined;
  /** Set by a hook: the template's `takesStandIn`, for this push alone. */
  takesStandIn = false;

  constructor(
    readonly client: Client,
    readonly template: Template,
    readonly job: Payload,
    /** The arguments before middleware and hooks had their say, by which two pushes count as the same call. */
    readonly callArgs: readonly unknown[],
    public dueAt: number | undefined,
  ) {}

  get jid(): Jid {
    return this.job.jid;
  }

  get queue(): string {
    return this.job.queue;
  }

  /** The lists for a hook to add its effects to. */
  get commits(): PushEffects {
    return (this.effects ??= { guards: [], pushed: [], stopped: [] });
  }
}

/** Where pushes end up: Redis, or a test mode. */
export interface Backend {
  /** Gives the jid, or null if a guard stopped the push. */
  send(push: Push): Promise<Jid | null>;
  /** Sends a batch of plain jobs of one class at once, unless other pushes wait that it would overtake. */
  sendBatch?(name: string, entries: readonly Entry[]): Promise<(Jid | Error)[]> | undefined;
}
