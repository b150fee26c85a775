import type { Client } from "../client/client.js";
import { PushError } from "../client/errors.js";
import type { PushHook } from "../client/push.js";
import { logger } from "../logging/logger.js";
import { currentScope, withScope } from "../logging/scope.js";
import { answerRequest, decline, look, requestGuard } from "../redis/cron/requests.js";
import { announce, HOLD_MS, withdraw, type Description } from "../redis/cron/schedules.js";
import { recordRun, spendTick, tickGuard } from "../redis/cron/ticks.js";
import type { Jid } from "../wire/values.js";
import type { Plan } from "./schedule.js";

/** Also how long "run now" can take. */
export const LOOK_MS = 1_000;

/** A worker that has been out of touch for longer than this was down, and not just busy. */
const BUSY_MS = 5_000;

/** Fires one worker's schedules on one Redis. It reads no clock but Redis's. */
export class Ticker {
  /** For each schedule, the first tick that this worker has not seen through. */
  readonly #owed = new Map<Plan, number>();
  readonly #descriptions: readonly Description[];
  #announcedAt = -Infinity;
  #lookedAt = -Infinity;

  constructor(
    private readonly client: Client,
    private readonly identity: string,
    private readonly plans: readonly Plan[],
  ) {
    this.#descriptions = plans.map(({ description }) => description);
  }

  async announce(): Promise<void> {
    const settled = await announce(this.client.connection, this.identity, this.#descriptions);
    this.#announcedAt = performance.now();
    for (const [index, plan] of this.plans.entries()) {
      if (!this.#owed.has(plan)) this.#owed.set(plan, plan.timetable.after(settled[index]!));
    }
  }

  withdraw(): Promise<void> {
    return withdraw(this.client.connection, this.identity, this.#descriptions);
  }

  /** Pushes what is due or asked for, and says how long to pause. A tick whose push failed is still owed next time. */
  async turn(): Promise<number> {
    if (performance.now() - this.#announcedAt > HOLD_MS / 4) await this.announce();
    const { now, requests } = await look(this.client.connection);
    const startedAt = performance.now();
    const wasDown = now - this.#lookedAt > BUSY_MS;
    this.#lookedAt = now;

    const results = await Promise.allSettled(
      this.plans.flatMap((plan) => [
        this.#fireDue(plan, now, wasDown),
        ...requests.filter(({ id }) => id === plan.description.id).map(({ jid }) => this.#fireRequested(plan, jid)),
      ]),
    );
    const failure: unknown = results.find((result) => result.status === "rejected")?.reason;
    // The push is made again, so all that there is to tell is what is wrong with Redis.
    if (failure) throw failure instanceof PushError ? failure.cause : failure;
    const soonest = Math.min(now + LOOK_MS, ...this.#owed.values());
    return Math.max(1, Math.ceil(soonest - now - (performance.now() - startedAt)));
  }

  async #fireDue(plan: Plan, now: number, wasDown: boolean): Promise<void> {
    const { timetable, description } = plan;
    let tick = this.#owed.get(plan)!;
    if (tick <= now && (wasDown || now - tick > BUSY_MS)) {
      tick = timetable.lastBetween(Math.max(tick - 1, now - description.catchUpMs), now) ?? timetable.after(now);
    }
    for (; tick <= now; tick = timetable.after(tick)) {
      this.#owed.set(plan, tick);
      await this.#fireTick(plan, tick);
    }
    this.#owed.set(plan, tick);
  }

  async #fireTick(plan: Plan, tick: number): Promise<void> {
    const { series } = plan.description;
    await this.#push(plan, { cron_tick: tick / 1000 }, ({ commits }) => {
      commits.guards.push(tickGuard(series, String(tick)));
      commits.pushed.push(spendTick(series, String(tick)), recordRun(series));
      commits.stopped.push(spendTick(series, String(tick)));
    });
  }

  async #fireRequested(plan: Plan, jid: Jid): Promise<void> {
    const { id, series } = plan.description;
    const pushed = await this.#push(plan, { jid }, ({ commits }) => {
      commits.guards.push(requestGuard(jid, id));
      commits.pushed.push(answerRequest(jid, id, "pushed"), recordRun(series));
    });
    if (pushed !== jid) await decline(this.client.connection, jid, id);
  }

  /** `hook` runs before the job's own, so that a push that lost the race reaches no other guard. */
  async #push({ handle, args, description }: Plan, extra: object, hook: PushHook): Promise<Jid | null> {
    const { template } = handle;
    const fields = { ...template.fields, ...extra };
    const scope = { ...currentScope(), client: this.client, pushHooks: [hook] };
    const jid = await withScope(scope, () => handle.push(args, undefined, { ...template, fields }));
    const { name, expression } = description;
    if (jid !== null) logger.info({ job_id: jid, class: description.class, schedule: name, expression }, "cron");
    return jid;
  }
}
