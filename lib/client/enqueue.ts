/** The road that every push takes: tags, middleware, hooks, encoding, and then the back end. */

import { singleton } from "../base/singleton.js";
import { stampTags } from "../logging/context.js";
import { isLogging, log } from "../logging/logger.js";
import { currentScope, type Scope } from "../logging/scope.js";
import { newJid } from "../wire/jid.js";
import { encodePayload, type Payload } from "../wire/payload.js";
import type { Jid } from "../wire/values.js";
import type { Client } from "./client.js";
import { config, type Middleware } from "./config.js";
import { readItem, toEpochMs } from "./item.js";
import { runMiddleware } from "./middleware.js";
import { Push, type Template } from "./push.js";

/** Pushes that have begun but not reached a back end yet, which `close` must wait for. */
export const underWay = singleton("under-way", () => new Set<Promise<unknown>>());

export function keepTrackOf<T>(work: Promise<T>): Promise<T> {
  underWay.add(work);
  return work.finally(() => underWay.delete(work));
}

/** Gives the jid, or null if middleware or a guard stopped the push. It rejects and never throws. */
export function enqueue(
  client: Client,
  template: Template,
  args: readonly unknown[],
  dueAt?: number,
): Promise<Jid | null> {
  const scope = currentScope();
  if (!scope.gate) return begin(client, template, args, dueAt, scope);
  return scope.gate({ client, template, args }, (admitted) => begin(client, admitted, args, dueAt, scope));
}

function begin(
  client: Client,
  template: Template,
  args: readonly unknown[],
  dueAt: number | undefined,
  scope: Scope,
): Promise<Jid | null> {
  try {
    const push = new Push(client, template, newJob(template, args, scope), args, dueAt);
    const chain = config.clientMiddleware;
    return chain?.length ? keepTrackOf(throughMiddleware(chain, push, scope)) : send(push, scope);
  } catch (error) {
    return Promise.reject(error as Error);
  }
}

function newJob({ fields }: Template, args: readonly unknown[], scope: Scope): Payload {
  const job = { ...fields, args: argumentsOf(args), jid: (fields.jid as Jid | undefined) ?? newJid() };
  stampTags(job, scope);
  return job;
}

/** A copy, without the `undefined`s at the end that stand for arguments left out. */
export function argumentsOf(args: readonly unknown[]): unknown[] {
  let count = args.length;
  while (count > 0 && args[count - 1] === undefined) count--;
  return args.slice(0, count);
}

/** As in Sidekiq, the whole chain has run before anything is sent, and it sees a scheduled job's time as `at`. */
async function throughMiddleware(chain: readonly Middleware[], push: Push, scope: Scope): Promise<Jid | null> {
  const { job } = push;
  if (push.dueAt !== undefined) job.at = push.dueAt / 1000;
  if ((await runMiddleware(chain, job, () => true)) !== true) return null;

  readItem(job, `Cannot enqueue ${push.template.fields.class} as middleware left it`);
  push.dueAt = toEpochMs(job.at);
  job.at = undefined;
  return send(push, scope);
}

function send(push: Push, scope: Scope): Promise<Jid | null> {
  const now = Date.now();
  if (push.dueAt !== undefined && push.dueAt <= now) push.dueAt = undefined;
  if (scope.pushHooks) for (const hook of scope.pushHooks) hook(push);
  if (push.template.hooks) for (const hook of push.template.hooks) hook(push);
  push.text = encodePayload(push.job, now, config.timestamps ?? "seconds", push.dueAt !== undefined);
  return scope.outbox ? scope.outbox(push, () => deliver(push, scope)) : deliver(push, scope);
}

function deliver(push: Push, scope: Scope): Promise<Jid | null> {
  let sent = push.client.backend.send(push);
  if (isLogging(scope, "debug")) sent = logged(sent, push, scope);
  return push.template.takesStandIn ? sent.then((jid) => jid ?? push.standIn ?? null) : sent;
}

function logged(sent: Promise<Jid | null>, push: Push, scope: Scope): Promise<Jid | null> {
  return sent.then((jid) => {
    if (jid !== null)
      log(
        scope,
        "debug",
        { job_id: jid, class: push.job.class, ...push.template.logFields },
        "queued for later execution",
      );
    return jid;
  });
}
