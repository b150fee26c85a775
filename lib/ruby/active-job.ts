import { randomUUID } from "node:crypto";
import { argumentsOf } from "../client/enqueue.js";
import type { Push } from "../client/push.js";
import { checkName, checkPushOptions } from "../define/check-options.js";
import { Handle } from "../define/handle.js";
import type { Enqueuer, Fn, JobHandle, Returned } from "../define/types.js";
import type { PushOptions } from "../job/options.js";
import { MAIL_JOB, WRAPPERS, type Envelope } from "../wire/active-job.js";
import type { Jid } from "../wire/values.js";
import { keywords, serializeArguments, type Serializable } from "./arguments.js";

type Sendable<A extends unknown[]> = { [K in keyof A]: Serializable<A[K]> };

/** A signature that returns nothing gives a handle that only enqueues. */
export type ActiveJob<F extends Fn> = [ReturnType<F>] extends [void]
  ? Enqueuer<Sendable<Parameters<F>>>
  : JobHandle<Sendable<Parameters<F>>, Returned<F>>;

/** An Active Job class in Rails. Its `queue_as` and `sidekiq_options` act when Ruby enqueues, so repeat them here. */
export function activeJob<F extends Fn = never>(name: string, options: PushOptions = {}): ActiveJob<F> {
  const where = `activeJob("${checkName(name, "activeJob")}")`;
  return handleFor(name, checkPushOptions({}, options, where), (args) => args) as never;
}

export interface Mailer<F extends Fn> extends Enqueuer<Sendable<Parameters<F>>> {
  /** The same as `performAsync`. */
  deliverLater(...args: Sendable<Parameters<F>>): Promise<Jid | null>;
  /** As in `UserMailer.with(params)`. */
  with(params: object): Mailer<F>;
}

/** An action of an Action Mailer class, delivered as `deliver_later` would. */
export function actionMailer<F extends Fn = never>(name: string, action: string, options: PushOptions = {}): Mailer<F> {
  const where = `actionMailer("${checkName(name, "actionMailer")}", "${checkName(action, "actionMailer")}")`;
  const checked = checkPushOptions({}, options, where);
  const mailerWith = (params?: object): unknown => {
    const handle = handleFor(MAIL_JOB, checked, (args) => [name, action, "deliver_now", keywords({ params, args })]);
    return Object.assign(handle, {
      deliverLater: (...args: unknown[]) => handle.push(args),
      with: (given: object) => mailerWith(keywords(given)),
    });
  };
  return mailerWith() as Mailer<F>;
}

function handleFor(name: string, options: PushOptions, toCall: (args: unknown[]) => unknown[]): Handle {
  return new Handle({ name, options }, options, {
    toWire: (args): [Envelope] => [{ job_class: name, arguments: serializeArguments(toCall(argumentsOf(args)), name) }],
    adapt: (template) => ({
      ...template,
      fields: { ...template.fields, class: WRAPPERS[0], wrapped: name },
      hooks: [...(template.hooks ?? []), completeEnvelope],
      logFields: { class: name },
    }),
  });
}

/** What differs from push to push comes last, so that uniqueness and workflows see two such calls as the same. */
function completeEnvelope({ job, dueAt }: Push): void {
  job.args = [
    {
      ...(job.args[0] as Envelope),
      job_id: randomUUID(),
      provider_job_id: null,
      queue_name: job.queue,
      priority: null,
      executions: 0,
      exception_executions: {},
      // Rails then takes the app's defaults.
      locale: null,
      timezone: null,
      enqueued_at: new Date().toISOString(),
      scheduled_at: dueAt === undefined ? null : new Date(dueAt).toISOString(),
    },
  ];
}
