/** The road that every push takes: tags, middleware, hooks, encoding, and then the back end. */

import { singleton } from "../base/singleton.js";
import { stampTags } from "../logging/context.js";
import { isLogging, log } from "../logging/logger.js";
import { currentScope, type Scope } from "../logging/scope.js";
import { copyPlain } from "../wire/encode.js";
import { newJid } from "../wire/jid.js";
import { encodePayload, type Payload } from "../wire/payload.js";
import type { Jid } from "../wire/values.js";
import type { Client } from "./client.js";
import { config, type Middleware } from "./config.js";
import { readItem } from "./item.js";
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

/** The push that `enqueue` would send, if nothing here takes part in pushes or hears of them. */
export function undisturbedPush(
  client: Client,
  template: Template,
  args: readonly unknown[],
  dueAt?: number,
): Push | undefined {
  const scope = currentScope();
  const hasHooks = config.clientMiddleware?.length || template.hooks?.length || scope.pushHooks;
  if (hasHooks || scope.gate || scope.outbox || isLogging(scope, "debug")) return undefined;
  return encode(new Push(client, template, newJob(template, args, scope), args, dueAt), scope);
}

function begin(
  client: Client,
  template: Template,
  args: readonly unknown[],
  dueAt: number | undefined,
  scope: Scope,
): Promise<Jid | null> {
  try {
    const job = newJob(template, args, scope);
    const chain = config.clientMiddleware;
    if (!chain?.length) return send(new Push(client, template, job, args, dueAt), scope);
    // Middleware takes time and may change anything, so it must share nothing with the caller or with other jobs.
    const push = new Push(client, template, copyPlain(job), copyPlain(args), dueAt);
    return keepTrackOf(throughMiddleware(chain, push, scope));
  } catch (error) {
    return Promise.reject(error as Error);
  }
}

function newJob({ fields }: Template, args: readonly unknown[], scope: Scope): Payload {
  // Spreading the fields and then adding to them would give every job a shape of its own, at ten times the cost.
  const job = Object.assign({ class: "", args: argumentsOf(args), jid: "", queue: "" }, fields);
  job.jid ||= newJid();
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
  const at = push.dueAt !== undefined && push.dueAt > Date.now() ? push.dueAt / 1000 : undefined;
  if (at !== undefined) job.at = at;
  if ((await runMiddleware(chain, job, () => true)) !== true) return null;

  const isMoved = job.at !== at;
  const { dueAt } = readItem(
    isMoved ? job : { ...job, at: undefined },
    `Cannot enqueue ${push.template.fields.class} as middleware left it`,
  );
  if (isMoved) push.dueAt = dueAt;
  if (job.at !== undefined) delete job.at;
  return send(push, scope);
}

function send(push: Push, scope: Scope): Promise<Jid | null> {
  encode(push, scope);
  return scope.outbox ? scope.outbox(push, () => deliver(push, scope)) : deliver(push, scope);
}

function encode(push: Push, scope: Scope): Push {
  const now = Date.now();
  if (push.dueAt !== undefined && push.dueAt <= now) push.dueAt = undefined;
  if (scope.pushHooks) for (const hook of scope.pushHooks) hook(push);
  if (push.template.hooks) for (const hook of push.template.hooks) hook(push);
  push.text = encodePayload(push.job, now, config.timestamps ?? "seconds", push.dueAt !== undefined);
  return push;
}

function deliver(push: Push, scope: Scope): Promise<Jid | null> {
  let sent = push.client.backend.send(push);
  push.witness?.sent(push, sent);
  if (isLogging(scope, "debug")) sent = logged(sent, push, scope);
  // A guard that has no stand-in to offer gives an empty one.
  return push.takesStandIn || push.template.takesStandIn ? sent.then((jid) => jid ?? (push.standIn || null)) : sent;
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
