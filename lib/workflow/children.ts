import { setTimeout as sleep } from "node:timers/promises";
import type { Gate, PushHook, Template } from "../client/push.js";
import { FatalJobError } from "../job/errors.js";
import type { Connection } from "../redis/connection.js";
import type { RedisError } from "../redis/errors.js";
import { guardCall, recordCall } from "../redis/workflow/calls.js";
import { verdictEnding } from "../results/ending.js";
import { notFound } from "../results/errors.js";
import type { Jid } from "../wire/values.js";
import type { Call } from "./contents.js";
import { RETRY_MS, type Journal } from "./journal.js";

type Proceed = Parameters<Gate>[1];

/** The jobs that a workflow pushes or waits for. */
export class Children {
  /** Those whose endings are on their way to the journal. */
  readonly #followed = new Set<Jid>();

  constructor(
    private readonly journal: Journal,
    /** Redis answered a push with an error, as it does when it is full. */
    private readonly refused: (error: Error) => void,
  ) {
    for (const call of journal.calls.values()) this.#adopt(call);
  }

  get areUnderWay(): boolean {
    return this.#followed.size > 0;
  }

  refuseOtherRedis(connection: Connection, name: string): void {
    if (connection === this.journal.connection) return;
    throw new FatalJobError(
      `${name} is on another Redis, where the workflow's journal cannot follow. Call it inside this.step().`,
    );
  }

  /** Pushes and records a job in one step. Gives the record, or undefined if middleware stopped the push. */
  async push(key: string, call: Call, template: Template, proceed: Proceed): Promise<Call | undefined> {
    const workflow = this.journal.jid;
    const text = JSON.stringify(call);
    const tried: Jid[] = [];
    const record: PushHook = ({ jid, commits }) => {
      tried.push(jid);
      commits.guards.unshift(guardCall(workflow, key, call.kind === "child" ? "awaited" : ""));
      commits.pushed.push(recordCall(workflow, key, text));
      commits.stopped.push(recordCall(workflow, key, `{"isShared":true,${text.slice(1)}`));
    };
    const guarded = Object.assign({}, template, { hooks: [...(template.hooks ?? []), record], takesStandIn: true });
    const jid = await this.#untilAnswered(() => proceed(guarded));
    return jid === null
      ? undefined
      : this.#adopt({ kind: call.kind, name: call.name, at: call.at, jid, isShared: !tried.includes(jid) });
  }

  /** Sees to it that the job's ending reaches the journal, and this worker. */
  follow(jid: Jid): void {
    if (this.journal.endings.has(jid)) return;
    this.journal.listen();
    if (this.#followed.has(jid)) return;
    this.#followed.add(jid);
    this.journal.write(["follow", jid, "", verdictEnding(notFound(jid))]);
  }

  ended(jid: Jid): void {
    this.#followed.delete(jid);
  }

  /** The record of a child of the workflow's own names it as a waiter from the start. */
  #adopt(call: Call): Call {
    if (call.kind === "child" && !call.isShared && !this.journal.endings.has(call.jid!)) this.#followed.add(call.jid!);
    return call;
  }

  /** The guard makes it safe to push again when Redis's answer is lost, which elsewhere it never is. */
  async #untilAnswered(push: () => Promise<Jid | null>): Promise<Jid | null> {
    while (true) {
      try {
        return await push();
      } catch (error) {
        // By name, since the pushes may go through another copy of this package.
        if (!(error instanceof Error) || error.name !== "PushError") throw error;
        // The guard refuses the pushes of a workflow that is over, and this is how it finds that out.
        await Promise.all([this.journal.synced(), sleep(RETRY_MS)]);
        if ((error.cause as RedisError).fault === "refused") this.refused(error);
        if (!this.journal.isFollowed) return new Promise(() => {});
      }
    }
  }
}
